// RUN: rm -rf %t && mkdir %t && cd %t && printf -- '-abcdef' > weights
// RUN: ingot-opt %s --ingot-evaluate=side-file=side --ingot-prune | FileCheck %s
// RUN: tr -s '\0' ' ' < side | FileCheck %s --check-prefix=BYTES --match-full-lines

// BYTES: adbecf ABCDEF 012345

//      CHECK: ingot.global settable @s =
// CHECK-NEXT: ingot.global frozen @turned = <"side", 0, 6>
// CHECK-NEXT: ingot.global frozen @upper = <"side", 64, 6>
// CHECK-NEXT: ingot.global settable @later = <"side", {{[0-9]+}}, 6>
//      CHECK: func.func private @startup()
// CHECK-NEXT:   ingot.parameter @s
// CHECK-NEXT:   ingot.constant dense<49>
// CHECK-NEXT:   ingot.binary sub
// CHECK-NEXT:   ingot.set_parameter @later
// CHECK-NEXT:   return

!t = tensor<2x3xi8>
!turned = tensor<3x2xi8>

ingot.global frozen @w = <"weights", 1, 6> : !t
ingot.global settable @s = <"weights", 1, 6> : !t
ingot.global frozen @turned : !turned
ingot.global frozen @upper : !t
ingot.global settable @later : !t

func.func @main() -> (!turned, !t, !t) {
  %turned = ingot.parameter @turned : !turned
  %upper = ingot.parameter @upper : !t
  %later = ingot.parameter @later : !t
  return %turned, %upper, %later : !turned, !t, !t
}

func.func private @startup() {
  %w = ingot.parameter @w : !t
  %s = ingot.parameter @s : !t
  %case = ingot.constant dense<32> : tensor<1x1xi8>
  %turned = ingot.transpose %w [1, 0] : (!t) -> !turned
  %upper = ingot.binary sub %w, %case : (!t, tensor<1x1xi8>) -> !t
  %digit = ingot.constant dense<49> : tensor<1x1xi8>
  %later = ingot.binary sub %s, %digit : (!t, tensor<1x1xi8>) -> !t
  ingot.set_parameter @turned, %turned : !turned
  ingot.set_parameter @upper, %upper : !t
  ingot.set_parameter @later, %later : !t
  return
}

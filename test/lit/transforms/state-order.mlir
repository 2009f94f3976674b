// Reads, writes and appends keep their order through every pass, in loops and branches too.
// RUN: ingot-opt %s --ingot-prune --cse --canonicalize --ingot-rewrite --ingot-propagate-layout \
// RUN:   --cse --ingot-hoist --ingot-prune --ingot-form-groups \
// RUN:   | FileCheck %s --implicit-check-not='{{ingot[.](global|parameter|set_parameter|append)}}'

!t = tensor<2x1xf32>
!log = tensor<2x?xf32, #ingot.extents<2, past>>
!roomy = tensor<2x?xf32, #ingot.extents<2, room>>

// Nothing reads the last three, but the caller can ask for two of them.
// CHECK: ingot.global mutable @sum
// CHECK: ingot.global mutable @log
// CHECK: ingot.global mutable @untouched
ingot.global mutable @sum : !t
ingot.global mutable @log {ingot.public_name = "log"} : !log
ingot.global mutable @untouched {ingot.public_name = "untouched"} : !t
ingot.global mutable @hidden : !log

// CHECK-LABEL: func.func @straight(
//  CHECK-SAME:     %[[X:[^:]+]]:
//       CHECK:   %[[OLD:.+]] = ingot.parameter mutable @sum
//       CHECK:   ingot.set_parameter @sum, %[[X]]
//       CHECK:   %[[NEW:.+]] = ingot.parameter mutable @sum
//       CHECK:   ingot.append @log, %[[NEW]] along 1 at <0>
//       CHECK:   ingot.append @log, %[[NEW]] along 1 at <0>
//       CHECK:   ingot.set_parameter @sum, %[[OLD]]
//       CHECK:   ingot.group(%[[NEW]], %[[OLD]])
func.func @straight(%x: !t) -> !t {
  %old = ingot.parameter mutable @sum : !t
  ingot.set_parameter @sum, %x : !t
  %new = ingot.parameter mutable @sum : !t
  %a = ingot.append @log, %new along 1 at <0> : (!t) -> !roomy
  %b = ingot.append @log, %new along 1 at <0> : (!t) -> !roomy
  %c = ingot.append @hidden, %new along 1 at <0> : (!t) -> !roomy
  ingot.set_parameter @sum, %old : !t
  %change = ingot.binary sub %new, %old : (!t, !t) -> !t
  return %change : !t
}

// CHECK-LABEL: func.func @loop_and_branch(
//       CHECK:   %[[BEFORE:.+]] = ingot.parameter mutable @sum
//       CHECK:   ingot.while
//       CHECK:     %[[NOW:.+]] = ingot.parameter mutable @sum
//       CHECK:     %[[NEXT:.+]] = ingot.group(%[[NOW]]
//       CHECK:     ingot.if
//  CHECK-NEXT:       ingot.set_parameter @sum, %[[NEXT]]
//       CHECK:     } else {
//  CHECK-NEXT:       ingot.append @log, %[[NOW]]
//       CHECK:   %[[AFTER:.+]] = ingot.parameter mutable @sum
//       CHECK:   return %[[BEFORE]], %[[AFTER]]
func.func @loop_and_branch(%x: !t, %go: tensor<i1>) -> (!t, !t) {
  %before = ingot.parameter mutable @sum : !t
  ingot.while %go () limit <3> : (tensor<i1>) -> () {
    %now = ingot.parameter mutable @sum : !t
    %next = ingot.binary add %now, %x : (!t, !t) -> !t
    ingot.if %go : (tensor<i1>) -> () {
      ingot.set_parameter @sum, %next : !t
      ingot.yield
    } else {
      %memory = ingot.append @log, %now along 1 at <0> : (!t) -> !roomy
      ingot.yield
    }
    ingot.yield %go : tensor<i1>
  }
  %after = ingot.parameter mutable @sum : !t
  return %before, %after : !t, !t
}

// RUN: ingot-opt %s --split-input-file --ingot-prune --cse --ingot-rewrite --ingot-propagate-layout --canonicalize --cse --ingot-hoist --ingot-prune --ingot-form-groups | FileCheck %s --implicit-check-not=ingot.custom

!t = tensor<4xf32>

// Equal, unused, constant and without results: each stays, in its place.
// CHECK-LABEL: func.func @stateful
//       CHECK:   %[[A:.*]] = ingot.custom "a"(%arg0)
//  CHECK-NEXT:   %[[B:.*]] = ingot.custom "a"(%arg0)
//  CHECK-NEXT:   ingot.custom "unused"(%arg0)
//  CHECK-NEXT:   %[[W:.*]] = ingot.parameter @w
//  CHECK-NEXT:   %[[C:.*]] = ingot.custom "of_weights"(%[[W]])
//  CHECK-NEXT:   ingot.custom "no_results"()
//  CHECK-NEXT:   return %[[C]], %[[B]], %[[A]]
ingot.global frozen @w : !t
func.func @stateful(%x: !t) -> (!t, !t, !t) {
  %a = ingot.custom "a"(%x) {} : (!t) -> !t
  %b = ingot.custom "a"(%x) {} : (!t) -> !t
  %unused = ingot.custom "unused"(%x) {} : (!t) -> !t
  %w = ingot.parameter @w : !t
  %c = ingot.custom "of_weights"(%w) {} : (!t) -> !t
  ingot.custom "no_results"() {} : () -> ()
  return %c, %b, %a : !t, !t, !t
}

// -----

!t = tensor<4xf32>

// CHECK-LABEL: func.func @pure
//  CHECK-NEXT:   %[[A:.*]] = ingot.custom pure "a"(%arg0) {k = [1]}
//  CHECK-NEXT:   ingot.custom "between"()
//  CHECK-NEXT:   %[[C:.*]] = ingot.custom pure "a"(%arg0) {k = [2]}
//  CHECK-NEXT:   return %[[A]], %[[A]], %[[C]]
func.func @pure(%x: !t) -> (!t, !t, !t) {
  %a = ingot.custom pure "a"(%x) {k = [1]} : (!t) -> !t
  ingot.custom "between"() {} : () -> ()
  %b = ingot.custom pure "a"(%x) {k = [1]} : (!t) -> !t
  %c = ingot.custom pure "a"(%x) {k = [2]} : (!t) -> !t
  %unused = ingot.custom pure "unused"(%x) {} : (!t) -> !t
  return %a, %b, %c : !t, !t, !t
}

// -----

!t = tensor<4xf32>

// Nothing reads the loop or the branches. Only the branch that holds just a pure op goes.
// CHECK-LABEL: func.func @nested
//  CHECK-NEXT:   ingot.custom "same"(%arg0)
//  CHECK-NEXT:   ingot.while
//  CHECK-NEXT:     ingot.custom "same"(%arg0)
//  CHECK-NEXT:     ingot.if
//  CHECK-NEXT:       ingot.custom "same"(%arg0)
//  CHECK-NEXT:       ingot.yield
//  CHECK-NEXT:     } else {
//  CHECK-NEXT:       ingot.yield
//  CHECK-NEXT:     }
//  CHECK-NEXT:     ingot.custom "last"()
//  CHECK-NEXT:     ingot.yield
//  CHECK-NEXT:   }
//  CHECK-NEXT:   return
func.func @nested(%x: !t, %go: tensor<i1>) -> !t {
  %before = ingot.custom "same"(%x) {} : (!t) -> !t
  ingot.while %go() limit <3> : (tensor<i1>) -> () {
    %invariant = ingot.custom "same"(%x) {} : (!t) -> !t
    ingot.if %go : (tensor<i1>) -> () {
      %inner = ingot.custom "same"(%x) {} : (!t) -> !t
      ingot.yield
    } else {
      %pure = ingot.custom pure "unused"(%x) {} : (!t) -> !t
      ingot.yield
    }
    ingot.custom "last"() {} : () -> ()
    ingot.yield %go : tensor<i1>
  }
  %dead = ingot.if %go : (tensor<i1>) -> !t {
    %pure = ingot.custom pure "unused"(%x) {} : (!t) -> !t
    ingot.yield %pure : !t
  } else {
    ingot.yield %x : !t
  }
  return %x : !t
}

// -----

!t = tensor<4xf32>

// Kernels end at a custom op, and it keeps its place among the writes of a parameter.
// CHECK-LABEL: func.func @among_writes
//       CHECK:   %[[NEGATED:.*]] = ingot.group
//       CHECK:   ingot.set_parameter @sum, %arg0
//  CHECK-NEXT:   %[[A:.*]] = ingot.custom "a"(%[[NEGATED]])
//  CHECK-NEXT:   ingot.set_parameter @sum, %[[A]]
//       CHECK:   ingot.group
ingot.global mutable @sum : !t
func.func @among_writes(%x: !t) -> !t {
  %negated = ingot.unary neg %x : (!t) -> !t
  ingot.set_parameter @sum, %x : !t
  %a = ingot.custom "a"(%negated) {} : (!t) -> !t
  ingot.set_parameter @sum, %a : !t
  %sum = ingot.parameter mutable @sum : !t
  %y = ingot.unary relu %sum : (!t) -> !t
  return %y : !t
}

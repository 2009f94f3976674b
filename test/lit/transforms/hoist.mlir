// RUN: ingot-opt %s --split-input-file --ingot-hoist | FileCheck %s

!t = tensor<4x4xf32>

//      CHECK: ingot.global frozen @w.derived :
// CHECK-NEXT: ingot.global settable @[[MIXED:w.derived_[0-9]+]] :
// CHECK-NEXT: func.func @hoists_chains
// CHECK-NEXT:   %[[A:.+]] = ingot.parameter @w.derived :
// CHECK-NEXT:   %[[B:.+]] = ingot.parameter @[[MIXED]]
// CHECK-NEXT:   %[[Y:.+]] = ingot.matmul %arg0, %[[A]]
// CHECK-NEXT:   ingot.binary add %[[Y]], %[[B]]
//      CHECK: func.func private @startup()
// CHECK-NEXT:   %[[W:.+]] = ingot.parameter @w :
// CHECK-NEXT:   %[[S:.+]] = ingot.parameter @s :
// CHECK-NEXT:   %[[T:.+]] = ingot.transpose %[[W]]
// CHECK-NEXT:   %[[E:.+]] = ingot.unary exp %[[T]]
// CHECK-NEXT:   %[[M:.+]] = ingot.binary mul %[[T]], %[[S]]
// CHECK-NEXT:   ingot.set_parameter @w.derived, %[[E]]
// CHECK-NEXT:   ingot.set_parameter @[[MIXED]], %[[M]]
ingot.global frozen @w : !t
ingot.global settable @s : !t
func.func @hoists_chains(%x: !t) -> !t {
  %w = ingot.parameter @w : !t
  %s = ingot.parameter @s : !t
  %t = ingot.transpose %w [1, 0] : (!t) -> !t
  %e = ingot.unary exp %t : (!t) -> !t
  %m = ingot.binary mul %t, %s : (!t, !t) -> !t
  %y = ingot.matmul %x, %e : (!t, !t) -> !t
  %r = ingot.binary add %y, %m : (!t, !t) -> !t
  return %r : !t
}

// -----

!t = tensor<4xf32>

// CHECK-LABEL: func.func @branches_and_entries_share_one_copy
// CHECK-COUNT-3: ingot.parameter @w.derived :
//       CHECK: func.func private @startup()
//  CHECK-NEXT:   ingot.parameter @w
//  CHECK-NEXT:   ingot.unary exp
//  CHECK-NEXT:   ingot.set_parameter @w.derived,
//  CHECK-NEXT:   return
ingot.global frozen @w : !t
func.func @branches_and_entries_share_one_copy(%c: tensor<i1>) -> !t {
  %w = ingot.parameter @w : !t
  %r = ingot.if %c : (tensor<i1>) -> !t {
    %e = ingot.unary exp %w : (!t) -> !t
    ingot.yield %e : !t
  } else {
    %e = ingot.unary exp %w : (!t) -> !t
    ingot.yield %e : !t
  }
  return %r : !t
}
func.func @other() -> !t {
  %w = ingot.parameter @w : !t
  %e = ingot.unary exp %w : (!t) -> !t
  return %e : !t
}

// -----

!half = tensor<4xf16>
!t = tensor<4xf32>

// CHECK-LABEL: func.func @cuts_before_widening
//  CHECK-NEXT:   ingot.parameter @w.derived : tensor<4xf16>
//  CHECK-NEXT:   ingot.cast
//  CHECK-NEXT:   ingot.reshape
//  CHECK-NEXT:   ingot.broadcast
ingot.global frozen @w : !half
func.func @cuts_before_widening() -> tensor<2x4xf32> {
  %w = ingot.parameter @w : !half
  %n = ingot.unary neg %w : (!half) -> !half
  %c = ingot.cast %n : (!half) -> !t
  %row = ingot.reshape %c : (!t) -> tensor<1x4xf32>
  %r = ingot.broadcast %row : (tensor<1x4xf32>) -> tensor<2x4xf32>
  return %r : tensor<2x4xf32>
}

// -----

!bytes = tensor<4x4xi8>
!t = tensor<4x4xf32>

// CHECK-LABEL: func.func @keeps_weights_quantized
//  CHECK-NEXT:   ingot.parameter @w.derived : tensor<4x4xi8>
//  CHECK-NEXT:   ingot.cast
//  CHECK-NEXT:   ingot.binary mul
//  CHECK-NEXT:   ingot.transpose
//  CHECK-NEXT:   return
ingot.global frozen @w : !t
func.func @keeps_weights_quantized() -> !t {
  %w = ingot.parameter @w : !t
  %q = ingot.cast %w : (!t) -> !bytes
  %c = ingot.cast %q : (!bytes) -> !t
  %m = ingot.binary mul %c, %c : (!t, !t) -> !t
  %r = ingot.transpose %m [1, 0] : (!t) -> !t
  return %r : !t
}

// -----

!thin = tensor<65536x1xf32>
!panel = tensor<65536x16xf32>
!grown = tensor<65536x64xf32>

// Filling a panel and then growing fourfold, as a Winograd filter with one output channel does.
// CHECK-LABEL: func.func @stores_a_thin_matrix_packed
//  CHECK-NEXT:   ingot.parameter @w.derived : tensor<65536x64xf32>
//  CHECK-NEXT:   return
ingot.global frozen @w : !thin
func.func @stores_a_thin_matrix_packed() -> !grown {
  %w = ingot.parameter @w : !thin
  %zero = ingot.constant dense<0.0> : tensor<f32>
  %p = ingot.pad %w with %zero low <0, 0> high <0, 15> : (!thin, tensor<f32>) -> !panel
  %r = ingot.concat %p, %p, %p, %p along 1 : (!panel, !panel, !panel, !panel) -> !grown
  return %r : !grown
}

// -----

!column = tensor<1024x1xf32>
!row = tensor<1x1024xf32>
!square = tensor<1024x1024xf32>

// CHECK-LABEL: func.func @keeps_an_outer_product_but_stores_its_sum
//  CHECK-NEXT:   %[[W:.+]] = ingot.parameter @w :
//  CHECK-NEXT:   %[[ROW:.+]] = ingot.parameter @w.derived : tensor<1x1024xf32>
//  CHECK-NEXT:   %[[OUTER:.+]] = ingot.binary mul %[[W]], %[[ROW]]
//  CHECK-NEXT:   %[[SUM:.+]] = ingot.parameter @w.derived_{{.+}} : tensor<1024x1xf32>
//  CHECK-NEXT:   return %[[OUTER]], %[[SUM]]
ingot.global frozen @w : !column
func.func @keeps_an_outer_product_but_stores_its_sum() -> (!square, !column) {
  %w = ingot.parameter @w : !column
  %row = ingot.transpose %w [1, 0] : (!column) -> !row
  %outer = ingot.binary mul %w, %row : (!column, !row) -> !square
  %sum = ingot.reduce sum %outer [1] : (!square) -> !column
  return %outer, %sum : !square, !column
}

// -----

!t = tensor<4xf32>

// CHECK-LABEL: func.func @adds_to_an_earlier_startup
//       CHECK: func.func private @startup()
//       CHECK:   %[[E:.+]] = ingot.unary exp
//  CHECK-NEXT:   ingot.set_parameter @earlier, %[[E]]
//  CHECK-NEXT:   %[[N:.+]] = ingot.unary neg %[[E]]
//  CHECK-NEXT:   ingot.set_parameter @earlier.derived, %[[N]]
ingot.global settable @w : !t
ingot.global settable @earlier : !t
func.func @adds_to_an_earlier_startup() -> !t {
  %e = ingot.parameter @earlier : !t
  %r = ingot.unary neg %e : (!t) -> !t
  return %r : !t
}
func.func private @startup() {
  %w = ingot.parameter @w : !t
  %e = ingot.unary exp %w : (!t) -> !t
  ingot.set_parameter @earlier, %e : !t
  return
}

// -----

!t = tensor<4xf32>
!n = tensor<?xf32, #ingot.extents<n>>

// CHECK-LABEL: ingot.global mutable @state
//   CHECK-NOT: derived
ingot.global mutable @state : !t
ingot.global frozen @w : !t
func.func @keeps_state() -> !t {
  %state = ingot.parameter mutable @state : !t
  %r = ingot.unary exp %state : (!t) -> !t
  return %r : !t
}
func.func @keeps_a_bare_reshape() -> tensor<2x2xf32> {
  %w = ingot.parameter @w : !t
  %r = ingot.reshape %w : (!t) -> tensor<2x2xf32>
  return %r : tensor<2x2xf32>
}
func.func @keeps_what_mentions_a_dimension(%x: !n) -> (!n, tensor<1xf32>) {
  %w = ingot.parameter @w : !t
  %head = ingot.slice %w from <0> by [1] : (!t) -> !n
  %next = ingot.slice %w from <n> by [1] : (!t) -> tensor<1xf32>
  return %head, %next : !n, tensor<1xf32>
}
func.func @keeps_a_gather_that_may_never_run(%c: tensor<i1>) -> !t {
  %w = ingot.parameter @w : !t
  %beyond = ingot.constant dense<9> : tensor<4xi64>
  %r = ingot.if %c : (tensor<i1>) -> !t {
    %g = ingot.gather %w[%beyond] [-1] : (!t, tensor<4xi64>) -> !t
    ingot.yield %g : !t
  } else {
    ingot.yield %w : !t
  }
  return %r : !t
}

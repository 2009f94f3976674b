// RUN: ingot-opt %s --ingot-rewrite | FileCheck %s

!t = tensor<?xf32, #ingot.extents<n>>
!s = tensor<1xf32>

// CHECK-LABEL: func.func @halves_last(
//  CHECK-NEXT:   %[[R:.+]] = ingot.unary gelu %arg0
//  CHECK-NEXT:   return %[[R]]
func.func @halves_last(%x: !t) -> !t {
  %root = ingot.constant dense<1.41421354> : !s
  %one = ingot.constant dense<1.0> : !s
  %half = ingot.constant dense<0.5> : !s
  %u = ingot.binary div %x, %root : (!t, !s) -> !t
  %erf = ingot.unary erf %u : (!t) -> !t
  %g = ingot.binary add %erf, %one : (!t, !s) -> !t
  %p = ingot.binary mul %x, %g : (!t, !t) -> !t
  %r = ingot.binary mul %p, %half : (!t, !s) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @halves_x(
//  CHECK-NEXT:   %[[R:.+]] = ingot.unary gelu %arg0
//  CHECK-NEXT:   return %[[R]]
func.func @halves_x(%x: !t) -> !t {
  %root = ingot.constant dense<1.41421354> : !s
  %one = ingot.constant dense<1.0> : !s
  %half = ingot.constant dense<0.5> : !s
  %u = ingot.binary div %x, %root : (!t, !s) -> !t
  %erf = ingot.unary erf %u : (!t) -> !t
  %g = ingot.binary add %erf, %one : (!t, !s) -> !t
  %p = ingot.binary mul %half, %x : (!s, !t) -> !t
  %r = ingot.binary mul %g, %p : (!t, !t) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @halves_the_gate(
//  CHECK-NEXT:   %[[R:.+]] = ingot.unary gelu %arg0
//  CHECK-NEXT:   return %[[R]]
func.func @halves_the_gate(%x: !t) -> !t {
  %root = ingot.constant dense<1.41421354> : !s
  %one = ingot.constant dense<1.0> : !s
  %half = ingot.constant dense<0.5> : !s
  %u = ingot.binary div %x, %root : (!t, !s) -> !t
  %erf = ingot.unary erf %u : (!t) -> !t
  %g = ingot.binary add %erf, %one : (!t, !s) -> !t
  %p = ingot.binary mul %g, %half : (!t, !s) -> !t
  %r = ingot.binary mul %x, %p : (!t, !t) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @halves_each_term(
//  CHECK-NEXT:   %[[R:.+]] = ingot.unary gelu %arg0
//  CHECK-NEXT:   return %[[R]]
func.func @halves_each_term(%x: !t) -> !t {
  %c = ingot.constant dense<0.707106769> : !s
  %half = ingot.constant dense<0.5> : !s
  %u = ingot.binary mul %x, %c : (!t, !s) -> !t
  %erf = ingot.unary erf %u : (!t) -> !t
  %h = ingot.binary mul %erf, %half : (!t, !s) -> !t
  %g = ingot.binary add %half, %h : (!s, !t) -> !t
  %r = ingot.binary mul %x, %g : (!t, !t) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @takes_a_scaled_input(
//       CHECK:   %[[X:.+]] = ingot.binary mul %arg0
//  CHECK-NEXT:   %[[R:.+]] = ingot.unary gelu %[[X]]
//  CHECK-NEXT:   return %[[R]]
func.func @takes_a_scaled_input(%y: !t) -> !t {
  %three = ingot.constant dense<3.0> : !s
  %x = ingot.binary mul %y, %three : (!t, !s) -> !t
  %root = ingot.constant dense<1.41421354> : !s
  %one = ingot.constant dense<1.0> : !s
  %half = ingot.constant dense<0.5> : !s
  %u = ingot.binary div %x, %root : (!t, !s) -> !t
  %erf = ingot.unary erf %u : (!t) -> !t
  %g = ingot.binary add %erf, %one : (!t, !s) -> !t
  %p = ingot.binary mul %x, %g : (!t, !t) -> !t
  %r = ingot.binary mul %p, %half : (!t, !s) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @keeps_an_inner_output(
//       CHECK:   %[[ERF:.+]] = ingot.unary erf
//  CHECK-NEXT:   %[[R:.+]] = ingot.unary gelu %arg0
//  CHECK-NEXT:   return %[[R]], %[[ERF]]
func.func @keeps_an_inner_output(%x: !t) -> (!t, !t) {
  %root = ingot.constant dense<1.41421354> : !s
  %one = ingot.constant dense<1.0> : !s
  %half = ingot.constant dense<0.5> : !s
  %u = ingot.binary div %x, %root : (!t, !s) -> !t
  %erf = ingot.unary erf %u : (!t) -> !t
  %g = ingot.binary add %erf, %one : (!t, !s) -> !t
  %p = ingot.binary mul %x, %g : (!t, !t) -> !t
  %r = ingot.binary mul %p, %half : (!t, !s) -> !t
  return %r, %erf : !t, !t
}

// CHECK-LABEL: func.func @misses_a_rough_root(
//   CHECK-NOT:   gelu
//       CHECK:   ingot.unary erf
//   CHECK-NOT:   gelu
//       CHECK:   return
func.func @misses_a_rough_root(%x: !t) -> !t {
  %root = ingot.constant dense<1.41421> : !s
  %one = ingot.constant dense<1.0> : !s
  %half = ingot.constant dense<0.5> : !s
  %u = ingot.binary div %x, %root : (!t, !s) -> !t
  %erf = ingot.unary erf %u : (!t) -> !t
  %g = ingot.binary add %erf, %one : (!t, !s) -> !t
  %p = ingot.binary mul %x, %g : (!t, !t) -> !t
  %r = ingot.binary mul %p, %half : (!t, !s) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @misses_another_offset(
//   CHECK-NOT:   gelu
//       CHECK:   ingot.unary erf
//   CHECK-NOT:   gelu
//       CHECK:   return
func.func @misses_another_offset(%x: !t) -> !t {
  %root = ingot.constant dense<1.41421354> : !s
  %one = ingot.constant dense<2.0> : !s
  %half = ingot.constant dense<0.5> : !s
  %u = ingot.binary div %x, %root : (!t, !s) -> !t
  %erf = ingot.unary erf %u : (!t) -> !t
  %g = ingot.binary add %erf, %one : (!t, !s) -> !t
  %p = ingot.binary mul %x, %g : (!t, !t) -> !t
  %r = ingot.binary mul %p, %half : (!t, !s) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @misses_without_the_half(
//   CHECK-NOT:   gelu
//       CHECK:   ingot.unary erf
//   CHECK-NOT:   gelu
//       CHECK:   return
func.func @misses_without_the_half(%x: !t) -> !t {
  %root = ingot.constant dense<1.41421354> : !s
  %one = ingot.constant dense<1.0> : !s
  %half = ingot.constant dense<0.5> : !s
  %u = ingot.binary div %x, %root : (!t, !s) -> !t
  %erf = ingot.unary erf %u : (!t) -> !t
  %g = ingot.binary add %erf, %one : (!t, !s) -> !t
  %r = ingot.binary mul %x, %g : (!t, !t) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @misses_another_input(
//   CHECK-NOT:   gelu
//       CHECK:   ingot.unary erf
//   CHECK-NOT:   gelu
//       CHECK:   return
func.func @misses_another_input(%x: !t, %y: !t) -> !t {
  %root = ingot.constant dense<1.41421354> : !s
  %one = ingot.constant dense<1.0> : !s
  %half = ingot.constant dense<0.5> : !s
  %u = ingot.binary div %y, %root : (!t, !s) -> !t
  %erf = ingot.unary erf %u : (!t) -> !t
  %g = ingot.binary add %erf, %one : (!t, !s) -> !t
  %p = ingot.binary mul %x, %g : (!t, !t) -> !t
  %r = ingot.binary mul %p, %half : (!t, !s) -> !t
  return %r : !t
}

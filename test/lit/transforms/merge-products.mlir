// RUN: ingot-opt %s --ingot-rewrite | FileCheck %s

!x = tensor<?x8xf32, #ingot.extents<n, 8>>
!a = tensor<?x4xf32, #ingot.extents<n, 4>>
!b = tensor<?x6xf32, #ingot.extents<n, 6>>
!wa = tensor<8x4xf32>
!wb = tensor<8x6xf32>
!ba = tensor<1x4xf32>
!bb = tensor<1x6xf32>
!x3 = tensor<2x8x8xf32>

ingot.global frozen @wa : !wa
ingot.global frozen @wb : !wb
ingot.global frozen @ba : !ba
ingot.global frozen @bb : !bb
ingot.global frozen @stack : !x3

// CHECK-LABEL: func.func @merges_weights_and_biases(
//   CHECK-DAG:   %[[WA:.+]] = ingot.parameter @wa
//   CHECK-DAG:   %[[WB:.+]] = ingot.parameter @wb
//   CHECK-DAG:   %[[BA:.+]] = ingot.parameter @ba
//   CHECK-DAG:   %[[BB:.+]] = ingot.parameter @bb
//       CHECK:   %[[W:.+]] = ingot.concat %[[WA]], %[[WB]] along 1
//  CHECK-NEXT:   %[[P:.+]] = ingot.matmul %arg0, %[[W]]
//  CHECK-NEXT:   %[[B:.+]] = ingot.concat %[[BA]], %[[BB]] along 1
//  CHECK-NEXT:   %[[SUM:.+]] = ingot.binary add %[[P]], %[[B]]
//  CHECK-NEXT:   %[[R:.+]] = ingot.slice %[[SUM]] from <0, 0>
//  CHECK-NEXT:   %[[S:.+]] = ingot.slice %[[SUM]] from <0, 4>
//  CHECK-NEXT:   return %[[R]], %[[S]]
func.func @merges_weights_and_biases(%x: !x) -> (!a, !b) {
  %wa = ingot.parameter @wa : !wa
  %a = ingot.matmul %x, %wa : (!x, !wa) -> !a
  %ba = ingot.parameter @ba : !ba
  %r = ingot.binary add %a, %ba : (!a, !ba) -> !a
  %wb = ingot.parameter @wb : !wb
  %b = ingot.matmul %x, %wb : (!x, !wb) -> !b
  %bb = ingot.parameter @bb : !bb
  %s = ingot.binary add %bb, %b : (!bb, !b) -> !b
  return %r, %s : !a, !b
}

// CHECK-LABEL: func.func @leaves_a_lone_bias_after_its_slice(
//       CHECK:   %[[P:.+]] = ingot.matmul %arg0
//  CHECK-NEXT:   %[[A:.+]] = ingot.slice %[[P]] from <0, 0>
//       CHECK:   %[[R:.+]] = ingot.binary add %[[A]]
//  CHECK-NEXT:   %[[B:.+]] = ingot.slice %[[P]] from <0, 4>
//  CHECK-NEXT:   return %[[R]], %[[B]]
func.func @leaves_a_lone_bias_after_its_slice(%x: !x) -> (!a, !b) {
  %wa = ingot.parameter @wa : !wa
  %a = ingot.matmul %x, %wa : (!x, !wa) -> !a
  %ba = ingot.parameter @ba : !ba
  %r = ingot.binary add %a, %ba : (!a, !ba) -> !a
  %wb = ingot.parameter @wb : !wb
  %b = ingot.matmul %x, %wb : (!x, !wb) -> !b
  return %r, %b : !a, !b
}

// CHECK-LABEL: func.func @misses_another_input(
//       CHECK:   ingot.matmul %arg0
//   CHECK-NOT:   ingot.slice
//       CHECK:   ingot.matmul %arg
//   CHECK-NOT:   ingot.slice
//       CHECK:   return
func.func @misses_another_input(%y: !x, %x: !x) -> (!a, !b) {
  %wa = ingot.parameter @wa : !wa
  %a = ingot.matmul %y, %wa : (!x, !wa) -> !a
  %ba = ingot.parameter @ba : !ba
  %r = ingot.binary add %a, %ba : (!a, !ba) -> !a
  %wb = ingot.parameter @wb : !wb
  %b = ingot.matmul %x, %wb : (!x, !wb) -> !b
  return %r, %b : !a, !b
}

// CHECK-LABEL: func.func @misses_weights_that_are_an_input(
//       CHECK:   ingot.matmul %arg0
//   CHECK-NOT:   ingot.slice
//       CHECK:   ingot.matmul %arg
//   CHECK-NOT:   ingot.slice
//       CHECK:   return
func.func @misses_weights_that_are_an_input(%x: !x, %wb: !wb) -> (!a, !b) {
  %wa = ingot.parameter @wa : !wa
  %a = ingot.matmul %x, %wa : (!x, !wa) -> !a
  %ba = ingot.parameter @ba : !ba
  %r = ingot.binary add %a, %ba : (!a, !ba) -> !a
  %b = ingot.matmul %x, %wb : (!x, !wb) -> !b
  return %r, %b : !a, !b
}

// CHECK-LABEL: func.func @misses_batched_weights(
//       CHECK:   ingot.matmul %arg0
//   CHECK-NOT:   ingot.slice
//       CHECK:   ingot.matmul %arg
//   CHECK-NOT:   ingot.slice
//       CHECK:   return
func.func @misses_batched_weights(%x: !x3) -> (!x3, !x3) {
  %v = ingot.parameter @stack : !x3
  %w = ingot.unary neg %v : (!x3) -> !x3
  %a = ingot.matmul %x, %v : (!x3, !x3) -> !x3
  %b = ingot.matmul %x, %w : (!x3, !x3) -> !x3
  return %a, %b : !x3, !x3
}

// RUN: ingot-opt %s --ingot-propagate-layout | FileCheck %s

// Channels last and channels first.
!l = tensor<?x5x6x4xf32, #ingot.extents<n, 5, 6, 4>>
!f = tensor<?x4x5x6xf32, #ingot.extents<n, 4, 5, 6>>
!l1 = tensor<?x1x1x4xf32, #ingot.extents<n, 1, 1, 4>>
!f1 = tensor<?x4x1x1xf32, #ingot.extents<n, 4, 1, 1>>
!w = tensor<1x1x4x4xf32>
!c = tensor<1x4x5x6xf32>

ingot.global frozen @c : !c

// CHECK-LABEL: func.func @residual_block(
//  CHECK-NEXT:   ingot.transpose %arg0 [0, 2, 3, 1]
//  CHECK-NEXT:   ingot.conv
//  CHECK-NEXT:   ingot.unary relu
//  CHECK-NEXT:   ingot.conv
//  CHECK-NEXT:   ingot.binary add
//  CHECK-NEXT:   ingot.transpose %{{.+}} [0, 3, 1, 2]
//  CHECK-NEXT:   return
func.func @residual_block(%x: !f, %w: !w) -> !f {
  %a = ingot.transpose %x [0, 2, 3, 1] : (!f) -> !l
  %b = ingot.conv %a, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
      low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>} : (!l, !w) -> !l
  %c = ingot.transpose %b [0, 3, 1, 2] : (!l) -> !f
  %d = ingot.unary relu %c : (!f) -> !f
  %e = ingot.transpose %d [0, 2, 3, 1] : (!f) -> !l
  %g = ingot.conv %e, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
      low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>} : (!l, !w) -> !l
  %h = ingot.transpose %g [0, 3, 1, 2] : (!l) -> !f
  %r = ingot.binary add %h, %d : (!f, !f) -> !f
  return %r : !f
}

// CHECK-LABEL: func.func @shares_the_transpose_of_an_input(
//  CHECK-NEXT:   %[[X:.+]] = ingot.transpose %arg0
//  CHECK-NEXT:   %[[Y:.+]] = ingot.conv %[[X]]
//  CHECK-NEXT:   %[[R:.+]] = ingot.binary add %[[Y]], %[[X]]
//  CHECK-NEXT:   return %[[R]]
func.func @shares_the_transpose_of_an_input(%x: !f, %w: !w) -> !l {
  %a = ingot.transpose %x [0, 2, 3, 1] : (!f) -> !l
  %b = ingot.conv %a, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
      low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>} : (!l, !w) -> !l
  %c = ingot.transpose %b [0, 3, 1, 2] : (!l) -> !f
  %d = ingot.binary add %c, %x : (!f, !f) -> !f
  %r = ingot.transpose %d [0, 2, 3, 1] : (!f) -> !l
  return %r : !l
}

// CHECK-LABEL: func.func @transposes_a_parameter(
//  CHECK-NEXT:   %[[C:.+]] = ingot.parameter @c
//  CHECK-NEXT:   %[[T:.+]] = ingot.transpose %[[C]] [0, 2, 3, 1]
//  CHECK-NEXT:   %[[Y:.+]] = ingot.binary mul %arg0, %[[T]]
//  CHECK-NEXT:   ingot.transpose %[[Y]] [0, 3, 1, 2]
func.func @transposes_a_parameter(%x: !l) -> !f {
  %c = ingot.parameter @c : !c
  %a = ingot.transpose %x [0, 3, 1, 2] : (!l) -> !f
  %r = ingot.binary mul %a, %c : (!f, !c) -> !f
  return %r : !f
}

// CHECK-LABEL: func.func @squeeze_and_excite(
//  CHECK-NEXT:   ingot.reduce mean %arg0 [1, 2]
//  CHECK-NEXT:   ingot.conv
//  CHECK-NEXT:   ingot.unary sigmoid
//  CHECK-NEXT:   ingot.binary mul %arg0
//  CHECK-NEXT:   return
func.func @squeeze_and_excite(%x: !l, %w: !w) -> !l {
  %a = ingot.transpose %x [0, 3, 1, 2] : (!l) -> !f
  %mean = ingot.reduce mean %a [2, 3] : (!f) -> !f1
  %b = ingot.transpose %mean [0, 2, 3, 1] : (!f1) -> !l1
  %c = ingot.conv %b, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
      low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>} : (!l1, !w) -> !l1
  %d = ingot.transpose %c [0, 3, 1, 2] : (!l1) -> !f1
  %gate = ingot.unary sigmoid %d : (!f1) -> !f1
  %y = ingot.binary mul %a, %gate : (!f, !f1) -> !f
  %r = ingot.transpose %y [0, 2, 3, 1] : (!f) -> !l
  return %r : !l
}

// CHECK-LABEL: func.func @pooling_needs_no_transpose(
//  CHECK-NEXT:   ingot.reduce mean %arg0 [1, 2]
//  CHECK-NEXT:   ingot.reshape
//  CHECK-NEXT:   return
func.func @pooling_needs_no_transpose(%x: !l) -> tensor<?x4xf32, #ingot.extents<n, 4>> {
  %a = ingot.transpose %x [0, 3, 1, 2] : (!l) -> !f
  %mean = ingot.reduce mean %a [2, 3] : (!f) -> !f1
  %r = ingot.reshape %mean : (!f1) -> tensor<?x4xf32, #ingot.extents<n, 4>>
  return %r : tensor<?x4xf32, #ingot.extents<n, 4>>
}

// CHECK-LABEL: func.func @pad_slice_and_concat(
//  CHECK-NEXT:   ingot.pad %arg0 with %arg1 low <0, 1, 2, 0> high <0, 0, 3, 0>
//  CHECK-NEXT:   ingot.slice %{{.+}} from <0, 0, 2, 1> by [1, 1, 2, 1]
//  CHECK-NEXT:   ingot.concat %{{.+}} along 3
//  CHECK-NEXT:   return
func.func @pad_slice_and_concat(%x: tensor<1x5x6x4xf32>, %fill: tensor<f32>) -> tensor<1x6x4x6xf32> {
  %a = ingot.transpose %x [0, 3, 1, 2] : (tensor<1x5x6x4xf32>) -> tensor<1x4x5x6xf32>
  %p = ingot.pad %a with %fill low <0, 0, 1, 2> high <0, 0, 0, 3>
      : (tensor<1x4x5x6xf32>, tensor<f32>) -> tensor<1x4x6x11xf32>
  %s = ingot.slice %p from <0, 1, 0, 2> by [1, 1, 1, 2]
      : (tensor<1x4x6x11xf32>) -> tensor<1x3x6x4xf32>
  %c = ingot.concat %s, %s along 1
      : (tensor<1x3x6x4xf32>, tensor<1x3x6x4xf32>) -> tensor<1x6x6x4xf32>
  %r = ingot.transpose %c [0, 2, 3, 1] : (tensor<1x6x6x4xf32>) -> tensor<1x6x4x6xf32>
  return %r : tensor<1x6x4x6xf32>
}

// CHECK-LABEL: func.func @gather(
//   CHECK-DAG:   %[[CHANNELS:.+]] = ingot.reshape %arg1 {{.*}} -> tensor<1x1x1x3xi64>
//   CHECK-DAG:   %[[ROWS:.+]] = ingot.reshape %arg2 {{.*}} -> tensor<1x7x1x1xi64>
//       CHECK:   %[[R:.+]] = ingot.gather %arg0[%[[ROWS]], %[[CHANNELS]]] [0, -1, 2, -1]
//  CHECK-NEXT:   return %[[R]]
func.func @gather(%x: tensor<2x5x6x4xf32>, %channels: tensor<1x3x1x1xi64>, %rows: tensor<1x1x7x1xi64>)
    -> tensor<2x7x6x3xf32> {
  %a = ingot.transpose %x [0, 3, 1, 2] : (tensor<2x5x6x4xf32>) -> tensor<2x4x5x6xf32>
  %g = ingot.gather %a[%channels, %rows] [0, -1, -1, 3]
      : (tensor<2x4x5x6xf32>, tensor<1x3x1x1xi64>, tensor<1x1x7x1xi64>) -> tensor<2x3x7x6xf32>
  %r = ingot.transpose %g [0, 2, 3, 1] : (tensor<2x3x7x6xf32>) -> tensor<2x7x6x3xf32>
  return %r : tensor<2x7x6x3xf32>
}

// CHECK-LABEL: func.func @unit_axes_come_and_go(
//   CHECK-NOT:   ingot.transpose
//       CHECK:   ingot.unary relu {{.*}} -> tensor<1x6x4xf32>
//   CHECK-NOT:   ingot.transpose
//       CHECK:   return
func.func @unit_axes_come_and_go(%x: tensor<1x1x6x4xf32>) -> tensor<1x1x6x4xf32> {
  %a = ingot.transpose %x [0, 3, 1, 2] : (tensor<1x1x6x4xf32>) -> tensor<1x4x1x6xf32>
  %b = ingot.reshape %a : (tensor<1x4x1x6xf32>) -> tensor<1x4x6xf32>
  %c = ingot.unary relu %b : (tensor<1x4x6xf32>) -> tensor<1x4x6xf32>
  %d = ingot.reshape %c : (tensor<1x4x6xf32>) -> tensor<1x4x1x6xf32>
  %r = ingot.transpose %d [0, 2, 3, 1] : (tensor<1x4x1x6xf32>) -> tensor<1x1x6x4xf32>
  return %r : tensor<1x1x6x4xf32>
}

// CHECK-LABEL: func.func @stops_at_a_reshape_that_joins_axes(
//  CHECK-NEXT:   ingot.transpose %arg0
//  CHECK-NEXT:   ingot.reshape
func.func @stops_at_a_reshape_that_joins_axes(%x: !l) -> tensor<?x120xf32, #ingot.extents<n, 120>> {
  %a = ingot.transpose %x [0, 3, 1, 2] : (!l) -> !f
  %r = ingot.reshape %a : (!f) -> tensor<?x120xf32, #ingot.extents<n, 120>>
  return %r : tensor<?x120xf32, #ingot.extents<n, 120>>
}

// CHECK-LABEL: func.func @does_not_transpose_a_second_input(
//  CHECK-NEXT:   %[[A:.+]] = ingot.transpose %arg0
//  CHECK-NEXT:   %[[R:.+]] = ingot.binary add %[[A]], %arg1
//  CHECK-NEXT:   return %[[R]]
func.func @does_not_transpose_a_second_input(%x: !l, %y: !f) -> !f {
  %a = ingot.transpose %x [0, 3, 1, 2] : (!l) -> !f
  %r = ingot.binary add %a, %y : (!f, !f) -> !f
  return %r : !f
}

// CHECK-LABEL: func.func @does_not_turn_one_transpose_into_two(
//  CHECK-NEXT:   ingot.transpose %arg0
//   CHECK-NOT:   ingot.transpose
//       CHECK:   return
func.func @does_not_turn_one_transpose_into_two(%x: !l) -> (!f, !f) {
  %a = ingot.transpose %x [0, 3, 1, 2] : (!l) -> !f
  %r = ingot.unary relu %a : (!f) -> !f
  %s = ingot.unary tanh %a : (!f) -> !f
  return %r, %s : !f, !f
}

// CHECK-LABEL: func.func @does_not_transpose_what_has_grown(
//  CHECK-NEXT:   ingot.transpose %arg0
//   CHECK-NOT:   ingot.transpose
//       CHECK:   return
func.func @does_not_transpose_what_has_grown(%x: !l) -> tensor<?x8x5x6xf32, #ingot.extents<n, 8, 5, 6>> {
  %a = ingot.transpose %x [0, 3, 1, 2] : (!l) -> !f
  %r = ingot.concat %a, %a along 1 : (!f, !f) -> tensor<?x8x5x6xf32, #ingot.extents<n, 8, 5, 6>>
  return %r : tensor<?x8x5x6xf32, #ingot.extents<n, 8, 5, 6>>
}

// CHECK-LABEL: func.func @leaves_a_sum_with_its_own_transpose(
//  CHECK-NEXT:   ingot.unary relu %arg0
//  CHECK-NEXT:   ingot.transpose
//  CHECK-NEXT:   ingot.binary add
//  CHECK-NEXT:   return
func.func @leaves_a_sum_with_its_own_transpose(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %a = ingot.unary relu %x : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %t = ingot.transpose %a [1, 0] : (tensor<4x4xf32>) -> tensor<4x4xf32>
  %r = ingot.binary add %a, %t : (tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}

!small = tensor<3x1x2xf32>
!wide = tensor<3x4x2xf32>

// CHECK-LABEL: func.func @passes_a_repeat(
//  CHECK-NEXT:   %[[X:.+]] = ingot.reshape %arg0 {{.*}} -> tensor<2x3x1xf32>
//  CHECK-NEXT:   %[[Y:.+]] = ingot.broadcast %[[X]] {{.*}} -> tensor<2x3x4xf32>
//  CHECK-NEXT:   %[[R:.+]] = ingot.reshape %[[Y]]
//  CHECK-NEXT:   return %[[R]]
func.func @passes_a_repeat(%x: tensor<2x3xf32>) -> tensor<2x12xf32> {
  %a = ingot.transpose %x [1, 0] : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %b = ingot.reshape %a : (tensor<3x2xf32>) -> !small
  %c = ingot.broadcast %b : (!small) -> !wide
  %d = ingot.reshape %c : (!wide) -> tensor<12x2xf32>
  %r = ingot.transpose %d [1, 0] : (tensor<12x2xf32>) -> tensor<2x12xf32>
  return %r : tensor<2x12xf32>
}

// CHECK-LABEL: func.func @does_not_take_a_tiling_for_a_repeat(
//  CHECK-NEXT:   ingot.broadcast %arg0
//  CHECK-NEXT:   ingot.reshape
//  CHECK-NEXT:   ingot.transpose
func.func @does_not_take_a_tiling_for_a_repeat(%x: !small) -> tensor<8x3xf32> {
  %c = ingot.broadcast %x : (!small) -> !wide
  %d = ingot.reshape %c : (!wide) -> tensor<3x8xf32>
  %r = ingot.transpose %d [1, 0] : (tensor<3x8xf32>) -> tensor<8x3xf32>
  return %r : tensor<8x3xf32>
}

// CHECK-LABEL: func.func @flattens_a_map_into_tokens(
//  CHECK-NEXT:   %[[R:.+]] = ingot.reshape %arg0
//  CHECK-NEXT:   return %[[R]]
func.func @flattens_a_map_into_tokens(%x: tensor<2x5x6x4xf32>) -> tensor<2x30x4xf32> {
  %f = ingot.transpose %x [0, 3, 1, 2] : (tensor<2x5x6x4xf32>) -> tensor<2x4x5x6xf32>
  %r = ingot.reshape %f : (tensor<2x4x5x6xf32>) -> tensor<2x4x30xf32>
  %t = ingot.transpose %r [0, 2, 1] : (tensor<2x4x30xf32>) -> tensor<2x30x4xf32>
  return %t : tensor<2x30x4xf32>
}

// CHECK-LABEL: func.func @keeps_a_reshape_of_axes_that_lie_apart(
//  CHECK-NEXT:   ingot.transpose
//  CHECK-NEXT:   ingot.reshape
//  CHECK-NEXT:   ingot.transpose
func.func @keeps_a_reshape_of_axes_that_lie_apart(%x: tensor<2x5x6x4xf32>) -> tensor<2x6x20xf32> {
  %f = ingot.transpose %x [0, 3, 1, 2] : (tensor<2x5x6x4xf32>) -> tensor<2x4x5x6xf32>
  %r = ingot.reshape %f : (tensor<2x4x5x6xf32>) -> tensor<2x20x6xf32>
  %t = ingot.transpose %r [0, 2, 1] : (tensor<2x20x6xf32>) -> tensor<2x6x20xf32>
  return %t : tensor<2x6x20xf32>
}

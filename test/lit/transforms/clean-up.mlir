// RUN: ingot-opt %s --ingot-rewrite | FileCheck %s

!t = tensor<?x?xf32, #ingot.extents<m, n>>
!row = tensor<1x?xf32, #ingot.extents<1, n>>
!unknown = tensor<?x?xf32, #ingot.extents<k, n>>
!flags = tensor<?x?xi1, #ingot.extents<m, n>>
!row_flags = tensor<1x?xi1, #ingot.extents<1, n>>
!column_flags = tensor<?x1xi1, #ingot.extents<m, 1>>
!positions = tensor<?xi64, #ingot.extents<m>>
!column = tensor<?x1xi64, #ingot.extents<m, 1>>
!s = tensor<1x1xf32>
!square = tensor<4x4xf32>
!image = tensor<1x5x5x2xf32>
!w = tensor<1x1x2x2xf32>

// CHECK-LABEL: func.func @drops_a_broadcast(
//  CHECK-NEXT:   %[[R:.+]] = ingot.binary sub %arg0, %arg1
//  CHECK-NEXT:   return %[[R]]
func.func @drops_a_broadcast(%x: !t, %y: !row) -> !t {
  %b = ingot.broadcast %y : (!row) -> !t
  %r = ingot.binary sub %x, %b : (!t, !t) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @sinks_a_broadcast(
//  CHECK-NEXT:   %[[E:.+]] = ingot.unary exp %arg1
//  CHECK-NEXT:   %[[R:.+]] = ingot.broadcast %[[E]]
//  CHECK-NEXT:   return %[[R]]
func.func @sinks_a_broadcast(%x: !t, %y: !row) -> !t {
  %b = ingot.broadcast %y : (!row) -> !t
  %r = ingot.unary exp %b : (!t) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @keeps_a_broadcast_that_run_time_decides(
//  CHECK-NEXT:   %[[B:.+]] = ingot.broadcast %arg1
//  CHECK-NEXT:   ingot.unary exp %[[B]]
func.func @keeps_a_broadcast_that_run_time_decides(%x: !t, %y: !unknown) -> !t {
  %b = ingot.broadcast %y : (!unknown) -> !t
  %r = ingot.unary exp %b : (!t) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @drops_the_broadcast_of_a_mask(
//  CHECK-NEXT:   ingot.attention %arg0, %arg0, %arg0 bias %arg1
func.func @drops_the_broadcast_of_a_mask(%x: !square, %mask: tensor<1x4xf32>) -> !square {
  %b = ingot.broadcast %mask : (tensor<1x4xf32>) -> !square
  %r = ingot.attention %x, %x, %x bias %b {scale = 1.0}
      : (!square, !square, !square, !square) -> !square
  return %r : !square
}

// CHECK-LABEL: func.func @keeps_the_broadcast_of_a_key(
//  CHECK-NEXT:   %[[B:.+]] = ingot.broadcast %arg1
//  CHECK-NEXT:   ingot.attention %arg0, %[[B]], %arg0
func.func @keeps_the_broadcast_of_a_key(%x: !square, %key: tensor<1x4xf32>) -> !square {
  %b = ingot.broadcast %key : (tensor<1x4xf32>) -> !square
  %r = ingot.attention %x, %b, %x bias %x {scale = 1.0}
      : (!square, !square, !square, !square) -> !square
  return %r : !square
}

// CHECK-LABEL: func.func @drops_ones(
//  CHECK-NEXT:   return %arg0
func.func @drops_ones(%x: !t) -> !t {
  %one = ingot.constant dense<1.0> : !s
  %p = ingot.binary mul %one, %x : (!s, !t) -> !t
  %r = ingot.binary div %p, %one : (!t, !s) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @keeps_a_reciprocal_and_a_zero(
//       CHECK:   ingot.binary div
//  CHECK-NEXT:   ingot.binary add
func.func @keeps_a_reciprocal_and_a_zero(%x: !t) -> !t {
  %one = ingot.constant dense<1.0> : !s
  %zero = ingot.constant dense<0.0> : !s
  %p = ingot.binary div %one, %x : (!s, !t) -> !t
  %r = ingot.binary add %p, %zero : (!t, !s) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @keeps_a_mask_of_the_lowest_bit(
//       CHECK:   ingot.binary and
func.func @keeps_a_mask_of_the_lowest_bit(%x: tensor<4xi32>) -> tensor<4xi32> {
  %one = ingot.constant dense<1> : tensor<1xi32>
  %r = ingot.binary and %x, %one : (tensor<4xi32>, tensor<1xi32>) -> tensor<4xi32>
  return %r : tensor<4xi32>
}

// CHECK-LABEL: func.func @knows_positions_are_not_negative(
//  CHECK-NEXT:   %[[R:.+]] = ingot.broadcast %arg1
//  CHECK-NEXT:   return %[[R]]
func.func @knows_positions_are_not_negative(%x: !t, %mask: !row_flags) -> !flags {
  %zero = ingot.constant dense<0> : tensor<1x1xi64>
  %i = ingot.iota : () -> !positions
  %column = ingot.reshape %i : (!positions) -> !column
  %valid = ingot.compare ge %column, %zero : (!column, tensor<1x1xi64>) -> !column_flags
  %r = ingot.binary and %valid, %mask : (!column_flags, !row_flags) -> !flags
  return %r : !flags
}

// CHECK-LABEL: func.func @keeps_a_strict_test_of_positions(
//       CHECK:   ingot.compare gt
func.func @keeps_a_strict_test_of_positions(%x: !t, %mask: !row_flags) -> !flags {
  %zero = ingot.constant dense<0> : tensor<1x1xi64>
  %i = ingot.iota : () -> !positions
  %column = ingot.reshape %i : (!positions) -> !column
  %valid = ingot.compare gt %column, %zero : (!column, tensor<1x1xi64>) -> !column_flags
  %r = ingot.binary and %valid, %mask : (!column_flags, !row_flags) -> !flags
  return %r : !flags
}

// CHECK-LABEL: func.func @merges_transposes_across_regrouped_heads(
//  CHECK-NEXT:   %[[T:.+]] = ingot.transpose %arg0 [0, 2, 3, 1]
//  CHECK-NEXT:   %[[R:.+]] = ingot.reshape %[[T]]
//  CHECK-NEXT:   return %[[R]]
func.func @merges_transposes_across_regrouped_heads(%x: tensor<2x5x3x4xf32>) -> tensor<6x4x5xf32> {
  %heads = ingot.transpose %x [0, 2, 1, 3] : (tensor<2x5x3x4xf32>) -> tensor<2x3x5x4xf32>
  %flat = ingot.reshape %heads : (tensor<2x3x5x4xf32>) -> tensor<6x5x4xf32>
  %r = ingot.transpose %flat [0, 2, 1] : (tensor<6x5x4xf32>) -> tensor<6x4x5xf32>
  return %r : tensor<6x4x5xf32>
}

// CHECK-LABEL: func.func @keeps_a_transpose_of_joined_axes(
//  CHECK-NEXT:   ingot.transpose
//  CHECK-NEXT:   ingot.reshape
//  CHECK-NEXT:   ingot.transpose
func.func @keeps_a_transpose_of_joined_axes(%x: tensor<2x5x3x4xf32>) -> tensor<2x4x15xf32> {
  %heads = ingot.transpose %x [0, 2, 1, 3] : (tensor<2x5x3x4xf32>) -> tensor<2x3x5x4xf32>
  %flat = ingot.reshape %heads : (tensor<2x3x5x4xf32>) -> tensor<2x15x4xf32>
  %r = ingot.transpose %flat [0, 2, 1] : (tensor<2x15x4xf32>) -> tensor<2x4x15xf32>
  return %r : tensor<2x4x15xf32>
}

// CHECK-LABEL: func.func @merges_a_pad_into_a_conv(
//  CHECK-NEXT:   %[[T:.+]] = ingot.transpose %arg0 [0, 2, 3, 1]
//  CHECK-NEXT:   ingot.conv %[[T]], %arg1 {{.*}}high = #ingot.extents<3, 4>, low = #ingot.extents<2, 2>
func.func @merges_a_pad_into_a_conv(%x: tensor<1x2x5x5xf32>, %w: !w) -> tensor<1x10x11x2xf32> {
  %fill = ingot.constant dense<0.0> : tensor<f32>
  %p = ingot.pad %x with %fill low <0, 0, 1, 2> high <0, 0, 3, 4>
      : (tensor<1x2x5x5xf32>, tensor<f32>) -> tensor<1x2x9x11xf32>
  %t = ingot.transpose %p [0, 2, 3, 1] : (tensor<1x2x9x11xf32>) -> tensor<1x9x11x2xf32>
  %r = ingot.conv %t, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
      low = #ingot.extents<1, 0>, high = #ingot.extents<0, 0>} : (tensor<1x9x11x2xf32>, !w) -> tensor<1x10x11x2xf32>
  return %r : tensor<1x10x11x2xf32>
}

// CHECK-LABEL: func.func @keeps_a_pad_of_ones(
//       CHECK:   %[[P:.+]] = ingot.pad
//  CHECK-NEXT:   ingot.conv %[[P]]
func.func @keeps_a_pad_of_ones(%x: !image, %w: !w) -> tensor<1x6x5x2xf32> {
  %fill = ingot.constant dense<1.0> : tensor<f32>
  %p = ingot.pad %x with %fill low <0, 1, 0, 0> high <0, 0, 0, 0>
      : (!image, tensor<f32>) -> tensor<1x6x5x2xf32>
  %r = ingot.conv %p, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
      low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>} : (tensor<1x6x5x2xf32>, !w) -> tensor<1x6x5x2xf32>
  return %r : tensor<1x6x5x2xf32>
}

// CHECK-LABEL: func.func @keeps_a_crop(
//       CHECK:   %[[P:.+]] = ingot.pad
//  CHECK-NEXT:   ingot.conv %[[P]]
func.func @keeps_a_crop(%x: !image, %w: !w) -> !image {
  %fill = ingot.constant dense<0.0> : tensor<f32>
  %p = ingot.pad %x with %fill low <0, -1, 0, 0> high <0, 1, 0, 0>
      : (!image, tensor<f32>) -> !image
  %r = ingot.conv %p, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
      low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>} : (!image, !w) -> !image
  return %r : !image
}

// CHECK-LABEL: func.func @keeps_a_pad_of_channels(
//       CHECK:   %[[P:.+]] = ingot.pad
//  CHECK-NEXT:   ingot.conv %[[P]]
func.func @keeps_a_pad_of_channels(%x: tensor<1x5x5x1xf32>, %w: !w) -> !image {
  %fill = ingot.constant dense<0.0> : tensor<f32>
  %p = ingot.pad %x with %fill low <0, 0, 0, 0> high <0, 0, 0, 1>
      : (tensor<1x5x5x1xf32>, tensor<f32>) -> !image
  %r = ingot.conv %p, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
      low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>} : (!image, !w) -> !image
  return %r : !image
}

// CHECK-LABEL: func.func @keeps_a_pad_before_a_pool(
//       CHECK:   %[[P:.+]] = ingot.pad
//  CHECK-NEXT:   ingot.pool max %[[P]]
func.func @keeps_a_pad_before_a_pool(%x: tensor<1x4x5x2xf32>) -> !image {
  %fill = ingot.constant dense<0.0> : tensor<f32>
  %p = ingot.pad %x with %fill low <0, 1, 0, 0> high <0, 0, 0, 0>
      : (tensor<1x4x5x2xf32>, tensor<f32>) -> !image
  %r = ingot.pool max %p {taps = array<i64: 1, 1>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>}
      : (!image) -> !image
  return %r : !image
}

// CHECK-LABEL: func.func @takes_only_a_whole_part_of_a_concat(
//  CHECK-NEXT:   %[[BOTH:.+]] = ingot.concat
//  CHECK-NEXT:   %[[ACROSS:.+]] = ingot.slice %[[BOTH]] from <0, 3>
//  CHECK-NEXT:   return %arg1, %[[ACROSS]]
func.func @takes_only_a_whole_part_of_a_concat(%x: !square, %y: !square) -> (!square, !square) {
  %both = ingot.concat %x, %y along 1 : (!square, !square) -> tensor<4x8xf32>
  %second = ingot.slice %both from <0, 4> by [1, 1] : (tensor<4x8xf32>) -> !square
  %across = ingot.slice %both from <0, 3> by [1, 1] : (tensor<4x8xf32>) -> !square
  return %second, %across : !square, !square
}

// CHECK-LABEL: func.func @drops_only_a_bias_of_zeros(
//       CHECK:   ingot.attention %arg0, %arg0, %arg0 {
//       CHECK:   ingot.attention %arg0, %arg0, %arg0 bias
func.func @drops_only_a_bias_of_zeros(%x: !square) -> (!square, !square) {
  %zero = ingot.constant dense<0.0> : !s
  %hidden = ingot.constant dense<0xFF800000> : !s
  %a = ingot.attention %x, %x, %x bias %zero {scale = 1.0} : (!square, !square, !square, !s) -> !square
  %b = ingot.attention %x, %x, %x bias %hidden {scale = 1.0} : (!square, !square, !square, !s) -> !square
  return %a, %b : !square, !square
}

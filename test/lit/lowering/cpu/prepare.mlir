// RUN: ingot-opt %s --ingot-prepare-for-cpu --canonicalize | FileCheck %s

ingot.global frozen @filter : tensor<3x3x16x16xf32>

// CHECK-LABEL: @packs_the_right_side(
//       CHECK:   ingot.pad {{.+}} high <0, 12>
//       CHECK:   %[[P:.+]] = ingot.transpose {{.+}} -> tensor<2x8x16xf32>
//       CHECK:   ingot.packed_matmul %{{.+}}, %[[P]] {{.+}} -> tensor<3x4x20xf32>
func.func @packs_the_right_side(%x: tensor<3x4x8xf32>, %w: tensor<1x8x20xf32>) -> tensor<3x4x20xf32> {
  %y = ingot.matmul %x, %w : (tensor<3x4x8xf32>, tensor<1x8x20xf32>) -> tensor<3x4x20xf32>
  return %y : tensor<3x4x20xf32>
}

// CHECK-LABEL: @keeps_a_batch_of_right_sides(
//   CHECK-NOT:   ingot.pad
//       CHECK:   ingot.packed_matmul {{.+}} tensor<3x2x8x16xf32>) -> tensor<3x4x32xf32>
func.func @keeps_a_batch_of_right_sides(%x: tensor<3x4x8xf32>, %w: tensor<3x8x32xf32>) -> tensor<3x4x32xf32> {
  %y = ingot.matmul %x, %w : (tensor<3x4x8xf32>, tensor<3x8x32xf32>) -> tensor<3x4x32xf32>
  return %y : tensor<3x4x32xf32>
}

// CHECK-LABEL: @narrow_strided_convolution_is_direct(
//   CHECK-NOT:   ingot.winograd_conv
//       CHECK:   ingot.pad {{.+}} low <0, 1, 1, 0>
//       CHECK:   %[[W:.+]] = ingot.windows
//       CHECK:   ingot.packed_matmul %[[W]], {{.+}} {depth_rank = 3
func.func @narrow_strided_convolution_is_direct(%x: tensor<1x28x28x16xf32>) -> tensor<1x14x14x16xf32> {
  %w = ingot.parameter @filter : tensor<3x3x16x16xf32>
  %y = ingot.conv %x, %w {strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>, low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>, groups = 1} : (tensor<1x28x28x16xf32>, tensor<3x3x16x16xf32>) -> tensor<1x14x14x16xf32>
  return %y : tensor<1x14x14x16xf32>
}

// CHECK-LABEL: @filter_from_an_input_is_direct(
//   CHECK-NOT:   ingot.winograd_conv
//       CHECK:   ingot.windows
func.func @filter_from_an_input_is_direct(%x: tensor<1x14x14x16xf32>, %w: tensor<3x3x16x16xf32>) -> tensor<1x14x14x16xf32> {
  %y = ingot.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>, groups = 1} : (tensor<1x14x14x16xf32>, tensor<3x3x16x16xf32>) -> tensor<1x14x14x16xf32>
  return %y : tensor<1x14x14x16xf32>
}

// CHECK-LABEL: @channel_multiplier_becomes_depthwise(
//       CHECK:   ingot.broadcast
//       CHECK:   ingot.conv {{.+}} groups = 8
func.func @channel_multiplier_becomes_depthwise(%x: tensor<1x9x4xf32>, %w: tensor<3x1x8xf32>) -> tensor<1x7x8xf32> {
  %y = ingot.conv %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>, low = #ingot.extents<0>, high = #ingot.extents<0>, groups = 4} : (tensor<1x9x4xf32>, tensor<3x1x8xf32>) -> tensor<1x7x8xf32>
  return %y : tensor<1x7x8xf32>
}

// CHECK-LABEL: @wider_groups_are_a_batch_of_products(
//   CHECK-NOT:   ingot.conv
//       CHECK:   ingot.packed_matmul {{.+}} -> tensor<2x1x7x4xf32>
func.func @wider_groups_are_a_batch_of_products(%x: tensor<1x9x4xf32>, %w: tensor<3x2x8xf32>) -> tensor<1x7x8xf32> {
  %y = ingot.conv %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>, low = #ingot.extents<0>, high = #ingot.extents<0>, groups = 2} : (tensor<1x9x4xf32>, tensor<3x2x8xf32>) -> tensor<1x7x8xf32>
  return %y : tensor<1x7x8xf32>
}

// CHECK-LABEL: @half_sums_in_f32(
//       CHECK:   ingot.reduce sum {{.+}} -> tensor<1xf32>
//       CHECK:   ingot.cast {{.+}} -> tensor<1xf16>
func.func @half_sums_in_f32(%x: tensor<9xf16>) -> tensor<1xf16> {
  %y = ingot.reduce sum %x [0] : (tensor<9xf16>) -> tensor<1xf16>
  return %y : tensor<1xf16>
}

// CHECK-LABEL: @double_sums_in_f64(
//   CHECK-NOT:   ingot.cast
//       CHECK:   return
func.func @double_sums_in_f64(%x: tensor<9xf64>) -> tensor<1xf64> {
  %y = ingot.reduce sum %x [0] : (tensor<9xf64>) -> tensor<1xf64>
  return %y : tensor<1xf64>
}

// Each of the 2 x 2 phases has 2 x 2 taps of its own, so nothing multiplies the zeros between inputs.
// CHECK-LABEL: @transposed_convolution_splits_into_phases(
//   CHECK-NOT:   ingot.conv
//       CHECK:   %[[W:.+]] = ingot.windows {{.+}} -> tensor<1x6x6x2x2x8xf32>
//       CHECK:   ingot.packed_matmul %[[W]], {{.+}} -> tensor<1x6x6x64xf32>
//       CHECK:   ingot.pad {{.+}} low <0, -1, -1, 0> high <0, -1, -1, 0>
func.func @transposed_convolution_splits_into_phases(%x: tensor<1x5x5x8xf32>, %w: tensor<4x4x8x16xf32>) -> tensor<1x10x10x16xf32> {
  %y = ingot.conv_transpose %x, %w {strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>, low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>, groups = 1} : (tensor<1x5x5x8xf32>, tensor<4x4x8x16xf32>) -> tensor<1x10x10x16xf32>
  return %y : tensor<1x10x10x16xf32>
}

// CHECK-LABEL: @transposed_convolution_of_single_channels_is_depthwise(
//   CHECK-NOT:   ingot.packed_matmul
//       CHECK:   ingot.conv {{.+}} groups = 16
//   CHECK-NOT:   ingot.packed_matmul
//       CHECK:   return
func.func @transposed_convolution_of_single_channels_is_depthwise(%x: tensor<1x5x8xf32>, %w: tensor<4x1x8xf32>) -> tensor<1x12x8xf32> {
  %y = ingot.conv_transpose %x, %w {strides = array<i64: 2>, dilations = array<i64: 1>, low = #ingot.extents<0>, high = #ingot.extents<0>, groups = 8} : (tensor<1x5x8xf32>, tensor<4x1x8xf32>) -> tensor<1x12x8xf32>
  return %y : tensor<1x12x8xf32>
}

// CHECK-LABEL: @groups_take_their_depth_from_the_filter(
//       CHECK:   ingot.packed_matmul {{.+}} : (tensor<2x1x7x3x2xf32>,
func.func @groups_take_their_depth_from_the_filter(%x: tensor<1x9x?xf32, #ingot.extents<1, 9, c>>, %w: tensor<3x2x8xf32>) -> tensor<1x7x8xf32> {
  %y = ingot.conv %x, %w {strides = array<i64: 1>, dilations = array<i64: 1>, low = #ingot.extents<0>, high = #ingot.extents<0>, groups = 2} : (tensor<1x9x?xf32, #ingot.extents<1, 9, c>>, tensor<3x2x8xf32>) -> tensor<1x7x8xf32>
  return %y : tensor<1x7x8xf32>
}

// RUN: ingot-opt %s --split-input-file --ingot-prepare-for-cpu --canonicalize | FileCheck %s

// CHECK-LABEL: func.func @large_map_takes_the_largest_accurate_tile(
//       CHECK:   ingot.winograd_conv {{.+}} tiles = array<i64: 4, 4>{{.+}} tensor<36x4x64x16xf32>)
ingot.global frozen @w : tensor<3x3x64x64xf32>
func.func @large_map_takes_the_largest_accurate_tile(%x: tensor<1x60x60x64xf32>) -> tensor<1x60x60x64xf32> {
  %w = ingot.parameter @w : tensor<3x3x64x64xf32>
  %y = ingot.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>, groups = 1} : (tensor<1x60x60x64xf32>, tensor<3x3x64x64xf32>) -> tensor<1x60x60x64xf32>
  return %y : tensor<1x60x60x64xf32>
}

// -----

// CHECK-LABEL: func.func @few_tiles_keep_the_plain_filter(
//       CHECK:   ingot.winograd_conv {{.+}} plain_filter{{.+}} tensor<1x16x2304x16xf32>)
ingot.global frozen @w : tensor<3x3x256x256xf32>
func.func @few_tiles_keep_the_plain_filter(%x: tensor<1x7x7x256xf32>) -> tensor<1x7x7x256xf32> {
  %w = ingot.parameter @w : tensor<3x3x256x256xf32>
  %y = ingot.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>, groups = 1} : (tensor<1x7x7x256xf32>, tensor<3x3x256x256xf32>) -> tensor<1x7x7x256xf32>
  return %y : tensor<1x7x7x256xf32>
}

// -----

// CHECK-LABEL: func.func @a_batch_pays_for_a_transformed_filter(
//       CHECK:   ingot.winograd_conv {{.+}} tensor<36x16x256x16xf32>)
ingot.global frozen @w : tensor<3x3x256x256xf32>
func.func @a_batch_pays_for_a_transformed_filter(%x: tensor<16x8x8x256xf32>) -> tensor<16x8x8x256xf32> {
  %w = ingot.parameter @w : tensor<3x3x256x256xf32>
  %y = ingot.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>, groups = 1} : (tensor<16x8x8x256xf32>, tensor<3x3x256x256xf32>) -> tensor<16x8x8x256xf32>
  return %y : tensor<16x8x8x256xf32>
}

// -----

// CHECK-LABEL: func.func @stride_takes_planes_for_each_phase(
//       CHECK:   ingot.winograd_conv {{.+}} tiles = array<i64: 4, 4>{{.+}} tensor<81x8x128x16xf32>)
ingot.global frozen @w : tensor<3x3x128x128xf32>
func.func @stride_takes_planes_for_each_phase(%x: tensor<1x64x64x128xf32>) -> tensor<1x32x32x128xf32> {
  %w = ingot.parameter @w : tensor<3x3x128x128xf32>
  %y = ingot.conv %x, %w {strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>, low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>, groups = 1} : (tensor<1x64x64x128xf32>, tensor<3x3x128x128xf32>) -> tensor<1x32x32x128xf32>
  return %y : tensor<1x32x32x128xf32>
}

// -----

// CHECK-LABEL: func.func @few_channels_count_a_row_of_taps_as_depth(
//       CHECK:   ingot.winograd_conv {{.+}} tiles = array<i64: {{[2-9]}}, 1>{{.+}}x4x21x16xf32>)
ingot.global frozen @w : tensor<7x7x3x64xf32>
func.func @few_channels_count_a_row_of_taps_as_depth(%x: tensor<1x240x240x3xf32>) -> tensor<1x120x120x64xf32> {
  %w = ingot.parameter @w : tensor<7x7x3x64xf32>
  %y = ingot.conv %x, %w {strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>, low = #ingot.extents<3, 3>, high = #ingot.extents<3, 3>, groups = 1} : (tensor<1x240x240x3xf32>, tensor<7x7x3x64xf32>) -> tensor<1x120x120x64xf32>
  return %y : tensor<1x120x120x64xf32>
}

// -----

// CHECK-LABEL: func.func @too_few_channels_are_direct(
//   CHECK-NOT:   ingot.winograd_conv
//       CHECK:   ingot.packed_matmul
ingot.global frozen @w : tensor<3x3x3x64xf32>
func.func @too_few_channels_are_direct(%x: tensor<1x60x60x3xf32>) -> tensor<1x60x60x64xf32> {
  %w = ingot.parameter @w : tensor<3x3x3x64xf32>
  %y = ingot.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>, groups = 1} : (tensor<1x60x60x3xf32>, tensor<3x3x3x64xf32>) -> tensor<1x60x60x64xf32>
  return %y : tensor<1x60x60x64xf32>
}

// -----

// CHECK-LABEL: func.func @one_pixel_is_direct(
//   CHECK-NOT:   ingot.winograd_conv
//       CHECK:   ingot.packed_matmul
ingot.global frozen @w : tensor<3x3x256x256xf32>
func.func @one_pixel_is_direct(%x: tensor<1x1x1x256xf32>) -> tensor<1x1x1x256xf32> {
  %w = ingot.parameter @w : tensor<3x3x256x256xf32>
  %y = ingot.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>, groups = 1} : (tensor<1x1x1x256xf32>, tensor<3x3x256x256xf32>) -> tensor<1x1x1x256xf32>
  return %y : tensor<1x1x1x256xf32>
}

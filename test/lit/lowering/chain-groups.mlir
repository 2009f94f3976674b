// RUN: ingot-opt %s --ingot-form-groups | FileCheck %s

// CHECK-LABEL: @large_block_is_one_kernel(
//       CHECK:   ingot.group
//       CHECK:     ingot.packed_matmul
//   CHECK-NOT:   ingot.group
//       CHECK:     ingot.conv
//   CHECK-NOT:   ingot.group
//       CHECK:     ingot.packed_matmul
//   CHECK-NOT:   ingot.group
//       CHECK:   return
func.func @large_block_is_one_kernel(%x: tensor<1x32x32x8xf32>, %e: tensor<4x8x16xf32>, %d: tensor<3x3x1x64xf32>, %p: tensor<1x64x16xf32>) -> tensor<1x32x32x16xf32> {
  %wide = ingot.packed_matmul %x, %e {depth_rank = 1} : (tensor<1x32x32x8xf32>, tensor<4x8x16xf32>) -> tensor<1x32x32x64xf32>
  %a = ingot.unary relu %wide : (tensor<1x32x32x64xf32>) -> tensor<1x32x32x64xf32>
  %b = ingot.conv %a, %d {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 64,
      low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>} : (tensor<1x32x32x64xf32>, tensor<3x3x1x64xf32>) -> tensor<1x32x32x64xf32>
  %y = ingot.packed_matmul %b, %p {depth_rank = 1} : (tensor<1x32x32x64xf32>, tensor<1x64x16xf32>) -> tensor<1x32x32x16xf32>
  return %y : tensor<1x32x32x16xf32>
}

// CHECK-LABEL: @small_block_goes_by_channels(
//       CHECK:   ingot.group({{.+}}by_channels
//       CHECK:     ingot.packed_matmul
//   CHECK-NOT:   ingot.group
//       CHECK:     ingot.conv
//       CHECK:   ingot.group
//       CHECK:     ingot.packed_matmul
func.func @small_block_goes_by_channels(%x: tensor<1x7x7x8xf32>, %e: tensor<4x8x16xf32>, %d: tensor<3x3x1x64xf32>, %p: tensor<1x64x16xf32>) -> tensor<1x7x7x16xf32> {
  %wide = ingot.packed_matmul %x, %e {depth_rank = 1} : (tensor<1x7x7x8xf32>, tensor<4x8x16xf32>) -> tensor<1x7x7x64xf32>
  %a = ingot.unary relu %wide : (tensor<1x7x7x64xf32>) -> tensor<1x7x7x64xf32>
  %b = ingot.conv %a, %d {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 64,
      low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>} : (tensor<1x7x7x64xf32>, tensor<3x3x1x64xf32>) -> tensor<1x7x7x64xf32>
  %y = ingot.packed_matmul %b, %p {depth_rank = 1} : (tensor<1x7x7x64xf32>, tensor<1x64x16xf32>) -> tensor<1x7x7x16xf32>
  return %y : tensor<1x7x7x16xf32>
}

// CHECK-LABEL: @tensor_that_is_read_elsewhere_is_stored(
//       CHECK:     ingot.packed_matmul
//       CHECK:   ingot.group
//       CHECK:     ingot.conv
//   CHECK-NOT:   ingot.group
//       CHECK:     ingot.packed_matmul
func.func @tensor_that_is_read_elsewhere_is_stored(%x: tensor<1x32x32x8xf32>, %e: tensor<4x8x16xf32>, %d: tensor<3x3x1x64xf32>, %p: tensor<1x64x16xf32>) -> (tensor<1x32x32x16xf32>, tensor<1x32x32x64xf32>) {
  %wide = ingot.packed_matmul %x, %e {depth_rank = 1} : (tensor<1x32x32x8xf32>, tensor<4x8x16xf32>) -> tensor<1x32x32x64xf32>
  %a = ingot.unary relu %wide : (tensor<1x32x32x64xf32>) -> tensor<1x32x32x64xf32>
  %b = ingot.conv %a, %d {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 64,
      low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>} : (tensor<1x32x32x64xf32>, tensor<3x3x1x64xf32>) -> tensor<1x32x32x64xf32>
  %y = ingot.packed_matmul %b, %p {depth_rank = 1} : (tensor<1x32x32x64xf32>, tensor<1x64x16xf32>) -> tensor<1x32x32x16xf32>
  return %y, %a : tensor<1x32x32x16xf32>, tensor<1x32x32x64xf32>
}

// CHECK-LABEL: @product_of_another_form_stays_apart(
//       CHECK:     ingot.packed_matmul
//   CHECK-NOT:   ingot.group
//       CHECK:     ingot.conv
//       CHECK:   ingot.group
//       CHECK:     ingot.packed_matmul
func.func @product_of_another_form_stays_apart(%x: tensor<1x32x32x8xf32>, %e: tensor<4x8x16xf32>, %d: tensor<3x3x1x64xf32>, %p: tensor<1x64x16xf32>) -> tensor<1x32x32x16xf32> {
  %wide = ingot.packed_matmul %x, %e {depth_rank = 1} : (tensor<1x32x32x8xf32>, tensor<4x8x16xf32>) -> tensor<1x32x32x64xf32>
  %a = ingot.unary relu %wide : (tensor<1x32x32x64xf32>) -> tensor<1x32x32x64xf32>
  %b = ingot.conv %a, %d {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 64,
      low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>} : (tensor<1x32x32x64xf32>, tensor<3x3x1x64xf32>) -> tensor<1x32x32x64xf32>
  %y = ingot.packed_matmul %b, %p {depth_rank = 1, paired} : (tensor<1x32x32x64xf32>, tensor<1x64x16xf32>) -> tensor<1x32x32x16xf32>
  return %y : tensor<1x32x32x16xf32>
}

// CHECK-LABEL: @gate_scales_the_weights(
//       CHECK:     ingot.reduce mean {{.+}} [1, 2]
//       CHECK:   ingot.group({{.+}}) -> tensor<1x64x16xf32>
//       CHECK:     arith.mulf
//       CHECK:     ingot.packed_matmul
func.func @gate_scales_the_weights(%x: tensor<1x8x8x64xf32>, %p: tensor<1x64x16xf32>) -> tensor<1x8x8x16xf32> {
  %s = ingot.reduce mean %x [1, 2] : (tensor<1x8x8x64xf32>) -> tensor<1x1x1x64xf32>
  %g = ingot.binary mul %x, %s : (tensor<1x8x8x64xf32>, tensor<1x1x1x64xf32>) -> tensor<1x8x8x64xf32>
  %y = ingot.packed_matmul %g, %p {depth_rank = 1} : (tensor<1x8x8x64xf32>, tensor<1x64x16xf32>) -> tensor<1x8x8x16xf32>
  return %y : tensor<1x8x8x16xf32>
}

// CHECK-LABEL: @gate_scales_a_smaller_image(
//       CHECK:     ingot.reduce mean
//       CHECK:   ingot.group({{.+}}) -> tensor<1x3x3x64xf32>
//       CHECK:     arith.mulf
//       CHECK:     ingot.packed_matmul
func.func @gate_scales_a_smaller_image(%x: tensor<1x3x3x64xf32>, %p: tensor<1x64x16xf32>) -> tensor<1x3x3x16xf32> {
  %s = ingot.reduce mean %x [1, 2] : (tensor<1x3x3x64xf32>) -> tensor<1x1x1x64xf32>
  %g = ingot.binary mul %x, %s : (tensor<1x3x3x64xf32>, tensor<1x1x1x64xf32>) -> tensor<1x3x3x64xf32>
  %y = ingot.packed_matmul %g, %p {depth_rank = 1} : (tensor<1x3x3x64xf32>, tensor<1x64x16xf32>) -> tensor<1x3x3x16xf32>
  return %y : tensor<1x3x3x16xf32>
}

// CHECK-LABEL: @large_image_is_reduced_by_rows_first(
//       CHECK:     ingot.reduce mean {{.+}} [2]
//       CHECK:     ingot.reduce mean {{.+}} [1]
func.func @large_image_is_reduced_by_rows_first(%x: tensor<1x64x64x64xf32>, %p: tensor<1x64x16xf32>) -> tensor<1x64x64x16xf32> {
  %s = ingot.reduce mean %x [1, 2] : (tensor<1x64x64x64xf32>) -> tensor<1x1x1x64xf32>
  %g = ingot.binary mul %x, %s : (tensor<1x64x64x64xf32>, tensor<1x1x1x64xf32>) -> tensor<1x64x64x64xf32>
  %y = ingot.packed_matmul %g, %p {depth_rank = 1} : (tensor<1x64x64x64xf32>, tensor<1x64x16xf32>) -> tensor<1x64x64x16xf32>
  return %y : tensor<1x64x64x16xf32>
}

// CHECK-LABEL: @mean_goes_before_a_widening_product(
//       CHECK:     ingot.reduce mean
//       CHECK:     ingot.packed_matmul
func.func @mean_goes_before_a_widening_product(%x: tensor<1x8x8x8xf32>, %p: tensor<2x8x16xf32>) -> tensor<1x1x1x32xf32> {
  %y = ingot.packed_matmul %x, %p {depth_rank = 1} : (tensor<1x8x8x8xf32>, tensor<2x8x16xf32>) -> tensor<1x8x8x32xf32>
  %s = ingot.reduce mean %y [1, 2] : (tensor<1x8x8x32xf32>) -> tensor<1x1x1x32xf32>
  return %s : tensor<1x1x1x32xf32>
}

// CHECK-LABEL: @max_stays_after_a_product(
//       CHECK:     ingot.packed_matmul
//       CHECK:     ingot.reduce max
func.func @max_stays_after_a_product(%x: tensor<1x8x8x8xf32>, %p: tensor<2x8x16xf32>) -> tensor<1x1x1x32xf32> {
  %y = ingot.packed_matmul %x, %p {depth_rank = 1} : (tensor<1x8x8x8xf32>, tensor<2x8x16xf32>) -> tensor<1x8x8x32xf32>
  %s = ingot.reduce max %y [1, 2] : (tensor<1x8x8x32xf32>) -> tensor<1x1x1x32xf32>
  return %s : tensor<1x1x1x32xf32>
}

// RUN: ingot-opt %s --ingot-prepare-for-cuda --canonicalize | FileCheck %s --check-prefixes=CHECK,F32
// RUN: ingot-opt %s --ingot-prepare-for-cuda="precision=f16" --canonicalize | FileCheck %s --check-prefixes=CHECK,F16
// RUN: ingot-opt %s --ingot-prepare-for-cuda --canonicalize --ingot-form-groups | FileCheck %s --check-prefix=GROUPS

!image = tensor<1x8x8x4xf32>
!filter = tensor<3x3x4x16xf32>
!features = tensor<1x8x8x16xf32>

ingot.global frozen @filter : !filter

// CHECK-LABEL: @convolution_is_a_product(
//       CHECK:   ingot.windows
//     F32-NOT:   ingot.cast
//         F32:   ingot.matmul %{{[0-9]+}}, %{{[0-9]+}} : (tensor<64x36xf32>, tensor<36x16xf32>)
//         F16:   ingot.cast {{.+}} -> tensor<36x16xf16>
//         F16:   ingot.matmul {{.+}} {rounded_to = f16} : (tensor<64x36xf32>, tensor<36x16xf32>)

// The padding is a guard on the load, and the activation is the epilogue.
// GROUPS-LABEL: @convolution_is_a_product(
//       GROUPS:   ingot.group
//       GROUPS:     ingot.load {{.+}} if
//       GROUPS:     ingot.matmul
//       GROUPS:     arith.select
//   GROUPS-NOT:   ingot.group
func.func @convolution_is_a_product(%x: !image) -> !features {
  %w = ingot.parameter @filter : !filter
  %c = ingot.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
                          low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>, groups = 1}
      : (!image, !filter) -> !features
  %y = ingot.unary relu %c : (!features) -> !features
  return %y : !features
}

// Each block would compute the tanh again, so it is stored.
// GROUPS-LABEL: @costly_operand_is_stored(
//       GROUPS:   ingot.group
//       GROUPS:     math.tanh
//       GROUPS:   ingot.group
//       GROUPS:     ingot.matmul

// CHECK-LABEL: @costly_operand_is_stored(
//       CHECK:   ingot.matmul {{.+}} (tensor<15x8xf32>, tensor<8x4xf32>)
func.func @costly_operand_is_stored(%x: tensor<3x5x8xf32>, %w: tensor<1x8x4xf32>) -> tensor<3x5x4xf32> {
  %t = ingot.unary tanh %x : (tensor<3x5x8xf32>) -> tensor<3x5x8xf32>
  %y = ingot.matmul %t, %w : (tensor<3x5x8xf32>, tensor<1x8x4xf32>) -> tensor<3x5x4xf32>
  return %y : tensor<3x5x4xf32>
}

// CHECK-LABEL: @halves_keep_their_own_type(
//       CHECK:   ingot.matmul {{.+}} {rounded_to = bf16} : (tensor<4x4xf32>, tensor<4x4xf32>)
func.func @halves_keep_their_own_type(%x: tensor<4x4xbf16>) -> tensor<4x4xbf16> {
  %y = ingot.matmul %x, %x : (tensor<4x4xbf16>, tensor<4x4xbf16>) -> tensor<4x4xbf16>
  return %y : tensor<4x4xbf16>
}

// CHECK-LABEL: @doubles_are_never_rounded(
//       CHECK:   ingot.matmul %arg0, %arg0 : (tensor<4x4xf64>
func.func @doubles_are_never_rounded(%x: tensor<4x4xf64>) -> tensor<4x4xf64> {
  %y = ingot.matmul %x, %x : (tensor<4x4xf64>, tensor<4x4xf64>) -> tensor<4x4xf64>
  return %y : tensor<4x4xf64>
}

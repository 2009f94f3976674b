// RUN: ingot-opt %s --ingot-prepare-for-cpu="features=+avx512f,+avx512bw,+avx512vl,+avx512vnni" --canonicalize | FileCheck %s --check-prefixes=CHECK,VNNI
// RUN: ingot-opt %s --ingot-prepare-for-cpu="features=+avx,+avx2" --canonicalize | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: ingot-opt %s --ingot-prepare-for-cpu="features=+avx512f,+avx512bw,+avx512vl,+avx512bf16 bf16" --canonicalize | FileCheck %s --check-prefix=BF16

!x = tensor<5x32xf32>
!w = tensor<32x16xf32>
!y = tensor<5x16xf32>
!one = tensor<1x1xf32>
!map = tensor<1x8x8x4xf32>
!pooled = tensor<1x4x4x4xf32>

ingot.global frozen @bytes : tensor<32x16xi8>
ingot.global frozen @unsigned : tensor<32x16xui8>
ingot.global frozen @floats : !w
ingot.global frozen @by_column : tensor<1x16xf32>
ingot.global frozen @by_row : tensor<32x1xf32>
ingot.global frozen @by_block : tensor<2x1x16xf32>

// The division by the next scale folds into the scale of the sums.
// CHECK-LABEL: @multiplies_bytes(
//        VNNI:   ingot.packed_matmul {{.+}} (tensor<5x32xui8>, tensor<1x8x64xi8>) -> tensor<5x16xi32>
//        AVX2:   ingot.packed_matmul {{.+}} (tensor<5x32xi16>, tensor<1x16x32xi8>) -> tensor<5x16xi32>
//       CHECK:   %[[Y:.+]] = ingot.binary mul {{.+}} {contract} : (tensor<5x16xf32>,
//  CHECK-NEXT:   ingot.unary round %[[Y]]
func.func @multiplies_bytes(%a: tensor<5x32xui8>) -> !y {
  %step = ingot.constant dense<0.3> : !one
  %af = ingot.cast %a : (tensor<5x32xui8>) -> !x
  %x = ingot.binary mul %af, %step : (!x, !one) -> !x
  %q = ingot.parameter @bytes : tensor<32x16xi8>
  %s = ingot.parameter @by_column : tensor<1x16xf32>
  %qf = ingot.cast %q : (tensor<32x16xi8>) -> !w
  %w = ingot.binary mul %qf, %s : (!w, tensor<1x16xf32>) -> !w
  %y = ingot.matmul %x, %w : (!x, !w) -> !y
  %steps = ingot.binary div %y, %step : (!y, !one) -> !y
  %r = ingot.unary round %steps : (!y) -> !y
  return %r : !y
}

// CHECK-LABEL: @scales_vary_along_the_sum(
//       CHECK:   ingot.packed_matmul {{.+}} (tensor<5x32xf32>, tensor<1x32x16xf32>)
func.func @scales_vary_along_the_sum(%a: tensor<5x32xui8>) -> !y {
  %x = ingot.cast %a : (tensor<5x32xui8>) -> !x
  %q = ingot.parameter @bytes : tensor<32x16xi8>
  %s = ingot.parameter @by_row : tensor<32x1xf32>
  %qf = ingot.cast %q : (tensor<32x16xi8>) -> !w
  %w = ingot.binary mul %qf, %s : (!w, tensor<32x1xf32>) -> !w
  %y = ingot.matmul %x, %w : (!x, !w) -> !y
  return %y : !y
}

// CHECK-LABEL: @widens_weights_in_the_tile(
//       CHECK:   ingot.packed_matmul {{.+}} (tensor<5x32xf32>, tensor<1x32x16xi8>) -> tensor<5x16xf32>
//       CHECK:   ingot.binary mul
func.func @widens_weights_in_the_tile(%x: !x) -> !y {
  %q = ingot.parameter @bytes : tensor<32x16xi8>
  %s = ingot.parameter @by_column : tensor<1x16xf32>
  %qf = ingot.cast %q : (tensor<32x16xi8>) -> !w
  %w = ingot.binary mul %qf, %s : (!w, tensor<1x16xf32>) -> !w
  %y = ingot.matmul %x, %w : (!x, !w) -> !y
  return %y : !y
}

// Two blocks, each of two words, a scale and an offset.
// CHECK-LABEL: @packs_nibbles_by_blocks(
//       CHECK:   ingot.packed_matmul {{.+}} (tensor<5x32xf32>, tensor<1x2x64xi32>) -> tensor<5x16xf32>
func.func @packs_nibbles_by_blocks(%x: !x) -> !y {
  %mask = ingot.constant dense<15> : tensor<1x1xui8>
  %u = ingot.parameter @unsigned : tensor<32x16xui8>
  %s = ingot.parameter @by_block : tensor<2x1x16xf32>
  %q = ingot.binary and %u, %mask : (tensor<32x16xui8>, tensor<1x1xui8>) -> tensor<32x16xui8>
  %blocks = ingot.reshape %q : (tensor<32x16xui8>) -> tensor<2x16x16xui8>
  %qf = ingot.cast %blocks : (tensor<2x16x16xui8>) -> tensor<2x16x16xf32>
  %scaled = ingot.binary mul %qf, %s : (tensor<2x16x16xf32>, tensor<2x1x16xf32>) -> tensor<2x16x16xf32>
  %w = ingot.reshape %scaled : (tensor<2x16x16xf32>) -> !w
  %y = ingot.matmul %x, %w : (!x, !w) -> !y
  return %y : !y
}

// CHECK-LABEL: @pools_bytes(
//       CHECK:   ingot.pool max {{.+}} -> tensor<1x4x4x4xui8>
//       CHECK:   ingot.pool max {{.+}} -> tensor<1x4x4x4xf32>
func.func @pools_bytes(%a: tensor<1x8x8x4xui8>) -> (!pooled, !pooled) {
  %af = ingot.cast %a : (tensor<1x8x8x4xui8>) -> !map
  %positive = ingot.constant dense<0.5> : tensor<1x1x1x1xf32>
  %negative = ingot.constant dense<-0.5> : tensor<1x1x1x1xf32>
  %x = ingot.binary mul %af, %positive : (!map, tensor<1x1x1x1xf32>) -> !map
  %y = ingot.pool max %x {taps = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>, low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>} : (!map) -> !pooled
  %reversed = ingot.binary mul %af, %negative : (!map, tensor<1x1x1x1xf32>) -> !map
  %z = ingot.pool max %reversed {taps = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>, low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>} : (!map) -> !pooled
  return %y, %z : !pooled, !pooled
}

// CHECK-LABEL: @rounds_only_beside_weights(
//   CHECK-NOT:   bf16
//  BF16-LABEL: @rounds_only_beside_weights(
//        BF16:   ingot.packed_matmul {{.+}} (tensor<5x32xbf16>, tensor<1x16x32xbf16>) -> tensor<5x16xf32>
//        BF16:   ingot.packed_matmul {{.+}} (tensor<5x32xf32>, tensor<1x32x16xf32>)
func.func @rounds_only_beside_weights(%x: !x, %other: !w) -> (!y, !y) {
  %w = ingot.parameter @floats : !w
  %y = ingot.matmul %x, %w : (!x, !w) -> !y
  %z = ingot.matmul %x, %other : (!x, !w) -> !y
  return %y, %z : !y, !y
}

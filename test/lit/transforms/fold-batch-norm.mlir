// RUN: ingot-opt %s --ingot-remove-training-ops | FileCheck %s --implicit-check-not=ingot.batch_norm

!v = tensor<4xf32>
!x = tensor<2x5x6x3xf32>
!w = tensor<1x1x3x4xf32>
!y = tensor<2x5x6x4xf32>
!z = tensor<2x4x5x6xf32>
!m = tensor<4x4xf32>

ingot.global frozen @w : !w
ingot.global frozen @matrix : !m
ingot.global frozen @b : tensor<1x4x1x1xf32>
ingot.global frozen @scale : !v
ingot.global frozen @bias : !v
ingot.global frozen @mean : !v
ingot.global settable @variance : !v
ingot.global mutable @running : !v

// CHECK-LABEL: func.func @folds_across_a_bias_and_a_transpose
//   CHECK-DAG:   %[[EPSILON:.+]] = ingot.constant dense<2.500000e-01>
//   CHECK-DAG:   %[[W:.+]] = ingot.parameter @w
//   CHECK-DAG:   %[[B:.+]] = ingot.parameter @b :
//   CHECK-DAG:   %[[SCALE:.+]] = ingot.parameter @scale
//   CHECK-DAG:   %[[BIAS:.+]] = ingot.parameter @bias
//   CHECK-DAG:   %[[MEAN:.+]] = ingot.parameter @mean
//   CHECK-DAG:   %[[VARIANCE:.+]] = ingot.parameter @variance
//       CHECK:   %[[SUM:.+]] = ingot.binary add %[[VARIANCE]]
//  CHECK-NEXT:   %[[ROOT:.+]] = ingot.unary sqrt %[[SUM]]
//  CHECK-NEXT:   %[[RATIO:.+]] = ingot.binary div %[[SCALE]], %[[ROOT]]
//  CHECK-NEXT:   %[[F:.+]] = ingot.reshape %[[RATIO]] {{.*}} -> tensor<1x1x1x4xf32>
//  CHECK-NEXT:   %[[SCALED:.+]] = ingot.binary mul %[[W]], %[[F]]
//  CHECK-NEXT:   %[[M:.+]] = ingot.reshape %[[MEAN]]
//  CHECK-NEXT:   %[[MOVED:.+]] = ingot.transpose %[[B]] [0, 2, 3, 1]
//  CHECK-NEXT:   %[[CENTRE:.+]] = ingot.binary sub %[[M]], %[[MOVED]]
//  CHECK-NEXT:   %[[OFFSET:.+]] = ingot.binary mul %[[CENTRE]], %[[F]]
//  CHECK-NEXT:   %[[ROW:.+]] = ingot.reshape %[[BIAS]]
//  CHECK-NEXT:   %[[SHIFT:.+]] = ingot.binary sub %[[ROW]], %[[OFFSET]]
//  CHECK-NEXT:   %[[CONV:.+]] = ingot.conv %arg0, %[[SCALED]]
//  CHECK-NEXT:   %[[Y:.+]] = ingot.binary add %[[CONV]], %[[SHIFT]]
//  CHECK-NEXT:   %[[Z:.+]] = ingot.transpose %[[Y]] [0, 3, 1, 2]
//  CHECK-NEXT:   return %[[Z]]
func.func @folds_across_a_bias_and_a_transpose(%x: !x) -> !z {
  %w = ingot.parameter @w : !w
  %b = ingot.parameter @b : tensor<1x4x1x1xf32>
  %scale = ingot.parameter @scale : !v
  %bias = ingot.parameter @bias : !v
  %mean = ingot.parameter @mean : !v
  %variance = ingot.parameter @variance : !v
  %y = ingot.conv %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1,
                          low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>} : (!x, !w) -> !y
  %z = ingot.transpose %y [0, 3, 1, 2] : (!y) -> !z
  %sum = ingot.binary add %b, %z : (tensor<1x4x1x1xf32>, !z) -> !z
  %r = ingot.batch_norm %sum, %scale, %bias, %mean, %variance {axis = 1, epsilon = 0.25}
      : (!z, !v, !v, !v, !v) -> !z
  return %r : !z
}

// CHECK-LABEL: func.func @leaves_a_shared_weight_to_its_other_user
//       CHECK:   %[[W:.+]] = ingot.parameter @matrix
//       CHECK:   %[[SCALED:.+]] = ingot.binary mul %[[W]], {{.*}} tensor<1x4xf32>)
//       CHECK:   ingot.matmul %arg0, %[[SCALED]]
//       CHECK:   ingot.matmul %{{.+}}, %[[W]]
func.func @leaves_a_shared_weight_to_its_other_user(%x: !m) -> !m {
  %w = ingot.parameter @matrix : !m
  %s = ingot.parameter @scale : !v
  %y = ingot.matmul %x, %w : (!m, !m) -> !m
  %n = ingot.batch_norm %y, %s, %s, %s, %s {axis = 1, epsilon = 0.25} : (!m, !v, !v, !v, !v) -> !m
  %r = ingot.matmul %n, %w : (!m, !m) -> !m
  return %r : !m
}

// CHECK-LABEL: func.func @scales_the_rows_of_weights_on_the_left
//       CHECK:   %[[W:.+]] = ingot.parameter @matrix
//       CHECK:   %[[SCALED:.+]] = ingot.binary mul %[[W]], {{.*}} tensor<4x1xf32>)
//       CHECK:   ingot.matmul %[[SCALED]], %arg0
func.func @scales_the_rows_of_weights_on_the_left(%x: !m) -> !m {
  %w = ingot.parameter @matrix : !m
  %s = ingot.parameter @scale : !v
  %y = ingot.matmul %w, %x : (!m, !m) -> !m
  %n = ingot.batch_norm %y, %s, %s, %s, %s {axis = 0, epsilon = 0.25} : (!m, !v, !v, !v, !v) -> !m
  return %n : !m
}

// CHECK-LABEL: func.func @keeps_channels_that_the_weights_do_not_make
//       CHECK:   %[[Y:.+]] = ingot.matmul
//       CHECK:   ingot.binary sub %[[Y]]
func.func @keeps_channels_that_the_weights_do_not_make(%x: !m) -> !m {
  %w = ingot.parameter @matrix : !m
  %s = ingot.parameter @scale : !v
  %y = ingot.matmul %x, %w : (!m, !m) -> !m
  %n = ingot.batch_norm %y, %s, %s, %s, %s {axis = 0, epsilon = 0.25} : (!m, !v, !v, !v, !v) -> !m
  return %n : !m
}

// CHECK-LABEL: func.func @keeps_a_product_that_is_an_output
//       CHECK:   %[[Y:.+]] = ingot.matmul
//   CHECK-NOT:   ingot.matmul
//       CHECK:   ingot.binary sub %[[Y]]
func.func @keeps_a_product_that_is_an_output(%x: !m) -> (!m, !m) {
  %w = ingot.parameter @matrix : !m
  %s = ingot.parameter @scale : !v
  %y = ingot.matmul %x, %w : (!m, !m) -> !m
  %n = ingot.batch_norm %y, %s, %s, %s, %s {axis = 1, epsilon = 0.25} : (!m, !v, !v, !v, !v) -> !m
  return %n, %y : !m, !m
}

// CHECK-LABEL: func.func @keeps_mutable_statistics
//       CHECK:   %[[Y:.+]] = ingot.matmul
//       CHECK:   ingot.binary sub %[[Y]]
func.func @keeps_mutable_statistics(%x: !m) -> !m {
  %w = ingot.parameter @matrix : !m
  %s = ingot.parameter @scale : !v
  %r = ingot.parameter mutable @running : !v
  %y = ingot.matmul %x, %w : (!m, !m) -> !m
  %n = ingot.batch_norm %y, %s, %s, %r, %s {axis = 1, epsilon = 0.25} : (!m, !v, !v, !v, !v) -> !m
  return %n : !m
}

// CHECK-LABEL: func.func @keeps_a_residual_sum
//       CHECK:   %[[Y:.+]] = ingot.binary add %{{.+}}, %arg0
//       CHECK:   ingot.binary sub %[[Y]]
func.func @keeps_a_residual_sum(%x: !m) -> !m {
  %w = ingot.parameter @matrix : !m
  %s = ingot.parameter @scale : !v
  %y = ingot.matmul %x, %w : (!m, !m) -> !m
  %z = ingot.binary add %y, %x : (!m, !m) -> !m
  %n = ingot.batch_norm %z, %s, %s, %s, %s {axis = 1, epsilon = 0.25} : (!m, !v, !v, !v, !v) -> !m
  return %n : !m
}

// CHECK-LABEL: func.func @folds_into_a_transposed_convolution
//       CHECK:   %[[W:.+]] = ingot.parameter @w
//       CHECK:   %[[SCALED:.+]] = ingot.binary mul %[[W]], {{.*}} tensor<1x1x1x4xf32>)
//       CHECK:   %[[SPREAD:.+]] = ingot.conv_transpose %arg0, %[[SCALED]]
//  CHECK-NEXT:   %[[Y:.+]] = ingot.binary add %[[SPREAD]]
//  CHECK-NEXT:   return %[[Y]]
func.func @folds_into_a_transposed_convolution(%x: !x) -> !y {
  %w = ingot.parameter @w : !w
  %s = ingot.parameter @scale : !v
  %y = ingot.conv_transpose %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      groups = 1, low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>} : (!x, !w) -> !y
  %r = ingot.batch_norm %y, %s, %s, %s, %s {axis = 3, epsilon = 0.25} : (!y, !v, !v, !v, !v) -> !y
  return %r : !y
}

// CHECK-LABEL: func.func @leaves_a_transposed_convolution_whose_filter_is_an_input
//       CHECK:   %[[SPREAD:.+]] = ingot.conv_transpose %arg0, %arg1
//       CHECK:   ingot.binary {{mul|sub}} %[[SPREAD]]
func.func @leaves_a_transposed_convolution_whose_filter_is_an_input(%x: !x, %w: !w) -> !y {
  %s = ingot.parameter @scale : !v
  %y = ingot.conv_transpose %x, %w {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      groups = 1, low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>} : (!x, !w) -> !y
  %r = ingot.batch_norm %y, %s, %s, %s, %s {axis = 3, epsilon = 0.25} : (!y, !v, !v, !v, !v) -> !y
  return %r : !y
}

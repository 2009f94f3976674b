// RUN: ingot-opt %s --ingot-rewrite | FileCheck %s

!q = tensor<?x2x?x8xf32, #ingot.extents<b, 2, m, 8>>
!k = tensor<?x2x8x?xf32, #ingot.extents<b, 2, 8, n>>
!v = tensor<?x2x?x4xf32, #ingot.extents<b, 2, n, 4>>
!t = tensor<?x2x?x?xf32, #ingot.extents<b, 2, m, n>>
!r = tensor<?x2x?x4xf32, #ingot.extents<b, 2, m, 4>>
!flags = tensor<?x2x?x?xi1, #ingot.extents<b, 2, m, n>>
!bias = tensor<?x1x1x?xf32, #ingot.extents<b, 1, 1, n>>
!keep = tensor<?x1x1x?xi1, #ingot.extents<b, 1, 1, n>>
!s = tensor<1x1x1x1xf32>
!q3 = tensor<?x?x8xf32, #ingot.extents<2 * b, m, 8>>
!k3 = tensor<?x8x?xf32, #ingot.extents<2 * b, 8, n>>
!k1 = tensor<1x8x?xf32, #ingot.extents<1, 8, n>>
!v3 = tensor<?x?x4xf32, #ingot.extents<2 * b, n, 4>>
!t3 = tensor<?x?x?xf32, #ingot.extents<2 * b, m, n>>
!r3 = tensor<?x?x4xf32, #ingot.extents<2 * b, m, 4>>
!double = tensor<4x4xf64>
!one = tensor<1x4x4xf32>
!three = tensor<3x4x4xf32>

// CHECK-LABEL: func.func @plain(
//  CHECK-NEXT:   %[[R:.+]] = ingot.attention %arg0, %arg1, %arg2 {scale = 1.000000e+00 : f64}
//  CHECK-NEXT:   return %[[R]]
func.func @plain(%q: !q, %k: !k, %v: !v) -> !r {
  %qk = ingot.matmul %q, %k : (!q, !k) -> !t
  %p = ingot.softmax %qk : (!t) -> !t
  %r = ingot.matmul %p, %v : (!t, !v) -> !r
  return %r : !r
}

// CHECK-LABEL: func.func @scaled_and_biased(
//  CHECK-NEXT:   %[[R:.+]] = ingot.attention %arg0, %arg1, %arg2 bias %arg3 {scale = 1.250000e-01 : f64}
//  CHECK-NEXT:   return %[[R]]
func.func @scaled_and_biased(%q: !q, %k: !k, %v: !v, %bias: !bias) -> !r {
  %eight = ingot.constant dense<8.0> : !s
  %qk = ingot.matmul %q, %k : (!q, !k) -> !t
  %scaled = ingot.binary div %qk, %eight : (!t, !s) -> !t
  %wide = ingot.broadcast %bias : (!bias) -> !t
  %sum = ingot.binary add %wide, %scaled : (!t, !t) -> !t
  %p = ingot.softmax %sum : (!t) -> !t
  %r = ingot.matmul %p, %v : (!t, !v) -> !r
  return %r : !r
}

// CHECK-LABEL: func.func @sums_two_biases(
//  CHECK-NEXT:   %[[BIAS:.+]] = ingot.binary add %arg3, %arg4
//  CHECK-NEXT:   ingot.attention %arg0, %arg1, %arg2 bias %[[BIAS]]
func.func @sums_two_biases(%q: !q, %k: !k, %v: !v, %positions: !t, %mask: !bias) -> !r {
  %qk = ingot.matmul %q, %k : (!q, !k) -> !t
  %placed = ingot.binary add %positions, %qk : (!t, !t) -> !t
  %sum = ingot.binary add %placed, %mask : (!t, !bias) -> !t
  %p = ingot.softmax %sum : (!t) -> !t
  %r = ingot.matmul %p, %v : (!t, !v) -> !r
  return %r : !r
}

// CHECK-LABEL: func.func @keeps_where_true(
//  CHECK-NEXT:   ingot.attention %arg0, %arg1, %arg2 keep %arg3
//  CHECK-SAME:   {fill = -6.400000e+01 : f64, scale = 5.000000e-01 : f64}
func.func @keeps_where_true(%q: !q, %k: !k, %v: !v, %keep: !keep) -> !r {
  %fill = ingot.constant dense<-64.0> : !s
  %half = ingot.constant dense<0.5> : !s
  %qk = ingot.matmul %q, %k : (!q, !k) -> !t
  %scaled = ingot.binary mul %half, %qk : (!s, !t) -> !t
  %masked = ingot.select %keep, %scaled, %fill : (!keep, !t, !s) -> !t
  %p = ingot.softmax %masked : (!t) -> !t
  %r = ingot.matmul %p, %v : (!t, !v) -> !r
  return %r : !r
}

// CHECK-LABEL: func.func @fills_where_true(
//  CHECK-NEXT:   %[[KEEP:.+]] = ingot.unary not %arg3
//  CHECK-NEXT:   ingot.attention %arg0, %arg1, %arg2 keep %[[KEEP]] {fill = 0xFFF0000000000000
func.func @fills_where_true(%q: !q, %k: !k, %v: !v, %hide: !keep) -> !r {
  %fill = ingot.constant dense<0xFF800000> : !s
  %qk = ingot.matmul %q, %k : (!q, !k) -> !t
  %masked = ingot.select %hide, %fill, %qk : (!keep, !s, !t) -> !t
  %p = ingot.softmax %masked : (!t) -> !t
  %r = ingot.matmul %p, %v : (!t, !v) -> !r
  return %r : !r
}

// CHECK-LABEL: func.func @zeroes_nan(
//  CHECK-NEXT:   ingot.attention %arg0, %arg1, %arg2 {scale = 1.000000e+00 : f64, zero_nan}
func.func @zeroes_nan(%q: !q, %k: !k, %v: !v) -> !r {
  %qk = ingot.matmul %q, %k : (!q, !k) -> !t
  %p = ingot.softmax %qk : (!t) -> !t
  %c = ingot.constant dense<0.0> : !s
  %nan = ingot.unary isnan %p : (!t) -> !flags
  %safe = ingot.select %nan, %c, %p : (!flags, !s, !t) -> !t
  %r = ingot.matmul %safe, %v : (!t, !v) -> !r
  return %r : !r
}

// CHECK-LABEL: func.func @regroups_heads(
//  CHECK-NEXT:   %[[Q:.+]] = ingot.reshape %arg0
//  CHECK-NEXT:   %[[K:.+]] = ingot.reshape %arg1
//  CHECK-NEXT:   %[[V:.+]] = ingot.reshape %arg2
//  CHECK-NEXT:   %[[R:.+]] = ingot.attention %[[Q]], %[[K]], %[[V]] bias %arg3
//  CHECK-NEXT:   ingot.reshape %[[R]]
func.func @regroups_heads(%q: !q3, %k: !k3, %v: !v3, %bias: !bias) -> !r3 {
  %qk = ingot.matmul %q, %k : (!q3, !k3) -> !t3
  %heads = ingot.reshape %qk : (!t3) -> !t
  %sum = ingot.binary add %heads, %bias : (!t, !bias) -> !t
  %flat = ingot.reshape %sum : (!t) -> !t3
  %p = ingot.softmax %flat : (!t3) -> !t3
  %r = ingot.matmul %p, %v : (!t3, !v3) -> !r3
  return %r : !r3
}

// CHECK-LABEL: func.func @misses_regrouping_a_shared_key(
//   CHECK-NOT:   ingot.attention
//       CHECK:   ingot.softmax
//   CHECK-NOT:   ingot.attention
//       CHECK:   return
func.func @misses_regrouping_a_shared_key(%q: !q3, %k: !k1, %v: !v3, %bias: !bias) -> !r3 {
  %qk = ingot.matmul %q, %k : (!q3, !k1) -> !t3
  %heads = ingot.reshape %qk : (!t3) -> !t
  %sum = ingot.binary add %heads, %bias : (!t, !bias) -> !t
  %flat = ingot.reshape %sum : (!t) -> !t3
  %p = ingot.softmax %flat : (!t3) -> !t3
  %r = ingot.matmul %p, %v : (!t3, !v3) -> !r3
  return %r : !r3
}

// CHECK-LABEL: func.func @misses_another_value_for_nan(
//   CHECK-NOT:   ingot.attention
//       CHECK:   ingot.softmax
//   CHECK-NOT:   ingot.attention
//       CHECK:   return
func.func @misses_another_value_for_nan(%q: !q, %k: !k, %v: !v) -> !r {
  %qk = ingot.matmul %q, %k : (!q, !k) -> !t
  %p = ingot.softmax %qk : (!t) -> !t
  %c = ingot.constant dense<1.0> : !s
  %nan = ingot.unary isnan %p : (!t) -> !flags
  %safe = ingot.select %nan, %c, %p : (!flags, !s, !t) -> !t
  %r = ingot.matmul %safe, %v : (!t, !v) -> !r
  return %r : !r
}

// CHECK-LABEL: func.func @misses_a_log_softmax(
//   CHECK-NOT:   ingot.attention
//       CHECK:   ingot.softmax
//   CHECK-NOT:   ingot.attention
//       CHECK:   return
func.func @misses_a_log_softmax(%q: !q, %k: !k, %v: !v) -> !r {
  %qk = ingot.matmul %q, %k : (!q, !k) -> !t
  %p = ingot.softmax %qk {log} : (!t) -> !t
  %r = ingot.matmul %p, %v : (!t, !v) -> !r
  return %r : !r
}

// CHECK-LABEL: func.func @misses_probabilities_that_are_an_output(
//   CHECK-NOT:   ingot.attention
//       CHECK:   ingot.softmax
//   CHECK-NOT:   ingot.attention
//       CHECK:   return
func.func @misses_probabilities_that_are_an_output(%q: !q, %k: !k, %v: !v) -> (!r, !t) {
  %qk = ingot.matmul %q, %k : (!q, !k) -> !t
  %p = ingot.softmax %qk : (!t) -> !t
  %r = ingot.matmul %p, %v : (!t, !v) -> !r
  return %r, %p : !r, !t
}

// CHECK-LABEL: func.func @misses_a_scale_after_the_bias(
//   CHECK-NOT:   ingot.attention
//       CHECK:   ingot.softmax
//   CHECK-NOT:   ingot.attention
//       CHECK:   return
func.func @misses_a_scale_after_the_bias(%q: !q, %k: !k, %v: !v, %bias: !bias) -> !r {
  %half = ingot.constant dense<0.5> : !s
  %qk = ingot.matmul %q, %k : (!q, !k) -> !t
  %sum = ingot.binary add %qk, %bias : (!t, !bias) -> !t
  %scaled = ingot.binary mul %sum, %half : (!t, !s) -> !t
  %p = ingot.softmax %scaled : (!t) -> !t
  %r = ingot.matmul %p, %v : (!t, !v) -> !r
  return %r : !r
}

// CHECK-LABEL: func.func @misses_a_bias_that_adds_a_batch(
//   CHECK-NOT:   ingot.attention
//       CHECK:   ingot.softmax
//   CHECK-NOT:   ingot.attention
//       CHECK:   return
func.func @misses_a_bias_that_adds_a_batch(%x: !one, %bias: !three) -> !three {
  %qk = ingot.matmul %x, %x : (!one, !one) -> !one
  %sum = ingot.binary add %qk, %bias : (!one, !three) -> !three
  %p = ingot.softmax %sum : (!three) -> !three
  %r = ingot.matmul %p, %x : (!three, !one) -> !three
  return %r : !three
}

// CHECK-LABEL: func.func @misses_float64(
//   CHECK-NOT:   ingot.attention
//       CHECK:   ingot.softmax
//   CHECK-NOT:   ingot.attention
//       CHECK:   return
func.func @misses_float64(%x: !double) -> !double {
  %qk = ingot.matmul %x, %x : (!double, !double) -> !double
  %p = ingot.softmax %qk : (!double) -> !double
  %r = ingot.matmul %p, %x : (!double, !double) -> !double
  return %r : !double
}

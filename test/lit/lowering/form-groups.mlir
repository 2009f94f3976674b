// RUN: ingot-opt %s --ingot-form-groups | FileCheck %s

// CHECK-LABEL: @epilogue_takes_bias_and_activation(
//       CHECK:   ingot.group
//       CHECK:     ingot.packed_matmul
//       CHECK:     ingot.load %{{.+}} at <i1>
//  CHECK-NEXT:     arith.addf
//       CHECK:     math.exp
//   CHECK-NOT:   ingot.group
//       CHECK:   return
func.func @epilogue_takes_bias_and_activation(%x: tensor<4x8xf32>, %w: tensor<2x8x16xf32>, %b: tensor<1x32xf32>) -> tensor<4x32xf32> {
  %p = ingot.packed_matmul %x, %w {depth_rank = 1} : (tensor<4x8xf32>, tensor<2x8x16xf32>) -> tensor<4x32xf32>
  %s = ingot.binary add %p, %b : (tensor<4x32xf32>, tensor<1x32xf32>) -> tensor<4x32xf32>
  %y = ingot.unary exp %s : (tensor<4x32xf32>) -> tensor<4x32xf32>
  return %y : tensor<4x32xf32>
}

// CHECK-LABEL: @epilogue_stops_at_a_result(
//       CHECK:   %[[P:.+]] = ingot.group
//       CHECK:     ingot.packed_matmul
//   CHECK-NOT:     math.exp
//       CHECK:   %[[Y:.+]] = ingot.group(%[[P]])
//       CHECK:     math.exp
//       CHECK:   return %[[P]], %[[Y]]
func.func @epilogue_stops_at_a_result(%x: tensor<4x8xf32>, %w: tensor<2x8x16xf32>) -> (tensor<4x32xf32>, tensor<4x32xf32>) {
  %p = ingot.packed_matmul %x, %w {depth_rank = 1} : (tensor<4x8xf32>, tensor<2x8x16xf32>) -> tensor<4x32xf32>
  %y = ingot.unary exp %p : (tensor<4x32xf32>) -> tensor<4x32xf32>
  return %p, %y : tensor<4x32xf32>, tensor<4x32xf32>
}

// CHECK-LABEL: @epilogue_splits_heads(
//       CHECK:   ingot.group({{.+}}) store <16 * i0 + i1 + 48 * floordiv(i1, 16)>
//   CHECK-NOT:   ingot.group
//       CHECK:   return
func.func @epilogue_splits_heads(%x: tensor<4x8xf32>, %w: tensor<2x8x16xf32>) -> tensor<2x4x16xf32> {
  %p = ingot.packed_matmul %x, %w {depth_rank = 1} : (tensor<4x8xf32>, tensor<2x8x16xf32>) -> tensor<4x32xf32>
  %r = ingot.reshape %p : (tensor<4x32xf32>) -> tensor<4x2x16xf32>
  %t = ingot.transpose %r [1, 0, 2] : (tensor<4x2x16xf32>) -> tensor<2x4x16xf32>
  return %t : tensor<2x4x16xf32>
}

// CHECK-LABEL: @epilogue_never_scatters_a_vector(
//       CHECK:   %[[P:.+]] = ingot.group({{.+}}) store <32 * i0 + i1>
//       CHECK:   ingot.group(%[[P]])
//       CHECK:     ingot.load %{{.+}} at <i0 + 32 * i1>
func.func @epilogue_never_scatters_a_vector(%x: tensor<4x8xf32>, %w: tensor<2x8x16xf32>) -> tensor<32x4xf32> {
  %p = ingot.packed_matmul %x, %w {depth_rank = 1} : (tensor<4x8xf32>, tensor<2x8x16xf32>) -> tensor<4x32xf32>
  %t = ingot.transpose %p [1, 0] : (tensor<4x32xf32>) -> tensor<32x4xf32>
  return %t : tensor<32x4xf32>
}

// CHECK-LABEL: @product_reads_through_a_transpose(
//  CHECK-NEXT:   ingot.group
//       CHECK:     ingot.load %{{.+}} at <i0 + 4 * i1>
//       CHECK:     ingot.packed_matmul
func.func @product_reads_through_a_transpose(%x: tensor<8x4xf32>, %w: tensor<1x8x16xf32>) -> tensor<4x16xf32> {
  %t = ingot.transpose %x [1, 0] : (tensor<8x4xf32>) -> tensor<4x8xf32>
  %p = ingot.packed_matmul %t, %w {depth_rank = 1} : (tensor<4x8xf32>, tensor<1x8x16xf32>) -> tensor<4x16xf32>
  return %p : tensor<4x16xf32>
}

// CHECK-LABEL: @product_needs_constant_strides(
//       CHECK:   %[[L:.+]] = ingot.group
//   CHECK-NOT:     ingot.packed_matmul
//       CHECK:   ingot.group(%[[L]],
//       CHECK:     ingot.packed_matmul
func.func @product_needs_constant_strides(%x: tensor<2x4x4xf32>, %w: tensor<1x8x16xf32>) -> tensor<4x16xf32> {
  %t = ingot.transpose %x [1, 0, 2] : (tensor<2x4x4xf32>) -> tensor<4x2x4xf32>
  %r = ingot.reshape %t : (tensor<4x2x4xf32>) -> tensor<4x8xf32>
  %p = ingot.packed_matmul %r, %w {depth_rank = 1} : (tensor<4x8xf32>, tensor<1x8x16xf32>) -> tensor<4x16xf32>
  return %p : tensor<4x16xf32>
}

// CHECK-LABEL: @reduction_takes_a_prologue(
//  CHECK-NEXT:   ingot.group
//       CHECK:     math.exp
//   CHECK-NOT:   ingot.group
//       CHECK:     ingot.reduce sum
func.func @reduction_takes_a_prologue(%x: tensor<4x8xf32>) -> tensor<4x1xf32> {
  %e = ingot.unary exp %x : (tensor<4x8xf32>) -> tensor<4x8xf32>
  %s = ingot.reduce sum %e [1] : (tensor<4x8xf32>) -> tensor<4x1xf32>
  return %s : tensor<4x1xf32>
}

// CHECK-LABEL: @broadcast_work_is_not_repeated(
//       CHECK:   %[[E:.+]] = ingot.group
//       CHECK:     math.exp
//       CHECK:   ingot.group(%{{.+}}, %[[E]])
//       CHECK:     arith.mulf
func.func @broadcast_work_is_not_repeated(%x: tensor<4x8xf32>, %s: tensor<1x8xf32>) -> tensor<4x8xf32> {
  %e = ingot.unary exp %s : (tensor<1x8xf32>) -> tensor<1x8xf32>
  %y = ingot.binary mul %x, %e : (tensor<4x8xf32>, tensor<1x8xf32>) -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// CHECK-LABEL: @a_run_of_rows_is_a_view(
//  CHECK-NEXT:   ingot.view %{{.+}} at <8>
//  CHECK-NEXT:   return
func.func @a_run_of_rows_is_a_view(%x: tensor<4x8xf32>) -> tensor<16xf32> {
  %s = ingot.slice %x from <1, 0> by [1, 1] : (tensor<4x8xf32>) -> tensor<2x8xf32>
  %r = ingot.reshape %s : (tensor<2x8xf32>) -> tensor<16xf32>
  return %r : tensor<16xf32>
}

// CHECK-LABEL: @some_columns_are_a_copy(
//  CHECK-NEXT:   ingot.group
//       CHECK:     ingot.load %{{.+}} at <8 * i0 + i1 + 1>
func.func @some_columns_are_a_copy(%x: tensor<4x8xf32>) -> tensor<4x2xf32> {
  %s = ingot.slice %x from <0, 1> by [1, 1] : (tensor<4x8xf32>) -> tensor<4x2xf32>
  return %s : tensor<4x2xf32>
}

// CHECK-LABEL: @concat_is_written_in_place(
//       CHECK:   %[[A:.+]] = ingot.group({{.+}}) store <16 * i0 + i1>
//       CHECK:   %[[B:.+]] = ingot.group({{.+}}) into %[[A]] store <16 * i0 + i1 + 8>
//   CHECK-NOT:   ingot.group
//       CHECK:     ingot.softmax
//   CHECK-NOT:   ingot.group
//       CHECK:   return %[[B]]
func.func @concat_is_written_in_place(%x: tensor<4x8xf32>) -> tensor<4x16xf32> {
  %s = ingot.softmax %x : (tensor<4x8xf32>) -> tensor<4x8xf32>
  %c = ingot.concat %x, %s along 1 : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x16xf32>
  return %c : tensor<4x16xf32>
}

// CHECK-LABEL: @concat_copies_a_shared_part(
//       CHECK:   %[[S:.+]] = ingot.group({{.+}}) store <8 * i0 + i1>
//       CHECK:     ingot.softmax
//       CHECK:   ingot.group(%[[S]]) into
func.func @concat_copies_a_shared_part(%x: tensor<4x8xf32>) -> (tensor<8x8xf32>, tensor<4x8xf32>) {
  %s = ingot.softmax %x : (tensor<4x8xf32>) -> tensor<4x8xf32>
  %c = ingot.concat %x, %s along 0 : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<8x8xf32>
  return %c, %s : tensor<8x8xf32>, tensor<4x8xf32>
}

// CHECK-LABEL: @concat_of_short_rows_is_one_kernel(
//  CHECK-NEXT:   ingot.group
//       CHECK:     math.exp
//   CHECK-NOT:   ingot.group
//       CHECK:     ingot.concat
//   CHECK-NOT:   ingot.group
//       CHECK:   return
func.func @concat_of_short_rows_is_one_kernel(%x: tensor<4x8xf32>) -> tensor<4x16xf32> {
  %e = ingot.unary exp %x : (tensor<4x8xf32>) -> tensor<4x8xf32>
  %c = ingot.concat %x, %e along 1 : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x16xf32>
  return %c : tensor<4x16xf32>
}

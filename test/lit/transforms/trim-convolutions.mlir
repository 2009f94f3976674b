// RUN: ingot-opt %s --ingot-rewrite | FileCheck %s

!x = tensor<1x8x7x2xf32>
!w = tensor<3x3x2x4xf32>
!y = tensor<1x8x7x4xf32>
!z = tensor<1x2x2x4xf32>

// The pool leaves two rows and one column unread, but only one row is padding's.
// CHECK-LABEL: func.func @drops_the_padding_that_the_pool_never_reaches
//       CHECK:   ingot.conv {{.*}}high = #ingot.extents<0, 0>, low = #ingot.extents<1, 1>{{.*}} -> tensor<1x7x6x4xf32>
//  CHECK-NEXT:   ingot.unary relu
//  CHECK-NEXT:   ingot.pool max {{.*}} -> tensor<1x2x2x4xf32>
func.func @drops_the_padding_that_the_pool_never_reaches(%x: !x, %w: !w) -> !z {
  %y = ingot.conv %x, %w {dilations = array<i64: 1, 1>, groups = 1, high = #ingot.extents<1, 1>, low = #ingot.extents<1, 1>, strides = array<i64: 1, 1>} : (!x, !w) -> !y
  %r = ingot.unary relu %y : (!y) -> !y
  %z = ingot.pool max %r {dilations = array<i64: 1, 1>, high = #ingot.extents<0, 0>, low = #ingot.extents<0, 0>, strides = array<i64: 3, 3>, taps = array<i64: 3, 3>} : (!y) -> !z
  return %z : !z
}

// CHECK-LABEL: func.func @keeps_what_another_op_reads
//       CHECK:   ingot.conv {{.*}} -> tensor<1x8x7x4xf32>
//   CHECK-NOT:   ingot.conv
func.func @keeps_what_another_op_reads(%x: !x, %w: !w) -> (!z, !y) {
  %y = ingot.conv %x, %w {dilations = array<i64: 1, 1>, groups = 1, high = #ingot.extents<1, 1>, low = #ingot.extents<1, 1>, strides = array<i64: 1, 1>} : (!x, !w) -> !y
  %z = ingot.pool max %y {dilations = array<i64: 1, 1>, high = #ingot.extents<0, 0>, low = #ingot.extents<0, 0>, strides = array<i64: 3, 3>, taps = array<i64: 3, 3>} : (!y) -> !z
  return %z, %y : !z, !y
}

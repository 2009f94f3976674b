// RUN: ingot-opt %s --ingot-slice-early | FileCheck %s

!x = tensor<?x8xf32, #ingot.extents<n, 8>>
!w = tensor<8x8xf32>
!row = tensor<1x8xf32>

// CHECK-LABEL: func.func @computes_the_last_row_once_it_exists(
//  CHECK-NEXT:   ingot.require
//  CHECK-NEXT:   %[[ROW:.+]] = ingot.slice %arg0 from <n - 1, 0>
//  CHECK-NEXT:   %[[P:.+]] = ingot.matmul %[[ROW]], %arg1 {{.*}} -> tensor<1x8xf32>
//  CHECK-NEXT:   %[[N:.+]] = ingot.layer_norm %[[P]]
//  CHECK-NEXT:   %[[S:.+]] = ingot.binary add %[[N]], %[[P]]
//  CHECK-NEXT:   ingot.slice %[[S]] from <0, 0>
func.func @computes_the_last_row_once_it_exists(%x: !x, %w: !w) -> !row {
  %p = ingot.matmul %x, %w : (!x, !w) -> !x
  %n = ingot.layer_norm %p {epsilon = 1.0e-5} : (!x) -> !x
  %s = ingot.binary add %n, %p : (!x, !x) -> !x
  ingot.require <max(0, 1 - n)>, "there must be a row"
  %r = ingot.slice %s from <n - 1, 0> by [1, 1] : (!x) -> !row
  return %r : !row
}

// CHECK-LABEL: func.func @keeps_a_product_whose_other_rows_are_read(
//  CHECK-NEXT:   ingot.matmul %arg0, %arg1
func.func @keeps_a_product_whose_other_rows_are_read(%x: !w, %w: !w) -> (!row, !row) {
  %p = ingot.matmul %x, %w : (!w, !w) -> !w
  %a = ingot.slice %p from <0, 0> by [1, 1] : (!w) -> !row
  %b = ingot.slice %p from <1, 0> by [1, 1] : (!w) -> !row
  return %a, %b : !row, !row
}

// CHECK-LABEL: func.func @stops_where_rows_mix(
//  CHECK-NEXT:   ingot.matmul %arg0, %arg1
//  CHECK-NEXT:   ingot.softmax
//  CHECK-NEXT:   ingot.transpose
//  CHECK-NEXT:   ingot.slice
func.func @stops_where_rows_mix(%x: !w, %w: !w) -> !row {
  %p = ingot.matmul %x, %w : (!w, !w) -> !w
  %s = ingot.softmax %p : (!w) -> !w
  %t = ingot.transpose %s [1, 0] : (!w) -> !w
  %r = ingot.slice %t from <0, 0> by [1, 1] : (!w) -> !row
  return %r : !row
}

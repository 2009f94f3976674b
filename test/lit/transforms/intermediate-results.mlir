// RUN: ingot-opt %s --split-input-file --verify-diagnostics --ingot-remove-training-ops | FileCheck %s

!t = tensor<2x4xf32>
!mask = tensor<2x4xi1>
!v = tensor<4xf32>

// CHECK-LABEL: func.func @an_unused_mask_costs_nothing
//  CHECK-NEXT:   return %arg0
func.func @an_unused_mask_costs_nothing(%x: !t) -> !t {
  %y, %mask = ingot.dropout %x : (!t) -> (!t, !mask)
  return %y : !t
}

// CHECK-LABEL: func.func @a_used_mask_keeps_all
//       CHECK:   ingot.constant dense<true>
//   CHECK-NOT:   ingot.dropout
func.func @a_used_mask_keeps_all(%x: !t) -> !mask {
  %y, %mask = ingot.dropout %x : (!t) -> (!t, !mask)
  return %mask : !mask
}

// CHECK-LABEL: func.func @running_statistics_stay_as_they_are
//  CHECK-NEXT:   return %arg3, %arg4
func.func @running_statistics_stay_as_they_are(%x: !t, %s: !v, %b: !v, %m: !v, %v: !v) -> (!v, !v) {
  %r:5 = ingot.batch_norm %x, %s, %b, %m, %v {axis = 1, epsilon = 0.25}
      : (!t, !v, !v, !v, !v) -> (!t, !v, !v, !v, !v)
  return %r#1, %r#2 : !v, !v
}

// -----

!t = tensor<2x4xf32>
!v = tensor<4xf32>

func.func @the_batch_mean_has_no_value(%x: !t, %s: !v) -> (!t, !v) {
  // expected-error @below {{result 3 of batch_norm is used, but only training computes it}}
  %r:5 = ingot.batch_norm %x, %s, %s, %s, %s {axis = 1, epsilon = 0.25}
      : (!t, !v, !v, !v, !v) -> (!t, !v, !v, !v, !v)
  return %r#0, %r#3 : !t, !v
}

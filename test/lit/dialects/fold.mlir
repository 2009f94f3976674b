// RUN: ingot-opt %s --canonicalize --cse | FileCheck %s

!t = tensor<2x3x4xf32>

// CHECK-LABEL: func.func @merges_transposes
//  CHECK-NEXT:   %[[R:.+]] = ingot.transpose %arg0 [1, 2, 0]
//  CHECK-NEXT:   return %[[R]]
func.func @merges_transposes(%x: !t) -> tensor<3x4x2xf32> {
  %a = ingot.transpose %x [1, 0, 2] : (!t) -> tensor<3x2x4xf32>
  %b = ingot.transpose %a [0, 2, 1] : (tensor<3x2x4xf32>) -> tensor<3x4x2xf32>
  return %b : tensor<3x4x2xf32>
}

// CHECK-LABEL: func.func @drops_identities
//  CHECK-NEXT:   return %arg0
func.func @drops_identities(%x: !t, %fill: tensor<f32>) -> !t {
  %0 = ingot.reshape %x : (!t) -> tensor<24xf32>
  %1 = ingot.reshape %0 : (tensor<24xf32>) -> !t
  %2 = ingot.cast %1 : (!t) -> !t
  %3 = ingot.broadcast %2 : (!t) -> !t
  %4 = ingot.slice %3 from <0, 0, 0> by [1, 1, 1] : (!t) -> !t
  %5 = ingot.concat %4 along 0 : (!t) -> !t
  %6 = ingot.pad %5 with %fill low <0, 0, 0> high <0, 0, 0> : (!t, tensor<f32>) -> !t
  return %6 : !t
}

// CHECK-LABEL: func.func @keeps_what_only_keeps_the_type
//  CHECK-NEXT:   ingot.slice
//  CHECK-NEXT:   ingot.pad
func.func @keeps_what_only_keeps_the_type(%x: !t, %fill: tensor<f32>) -> !t {
  %reversed = ingot.slice %x from <1, 0, 0> by [-1, 1, 1] : (!t) -> !t
  %shifted = ingot.pad %reversed with %fill low <1, 0, 0> high <-1, 0, 0> : (!t, tensor<f32>) -> !t
  return %shifted : !t
}

ingot.global frozen @w : !t
ingot.global mutable @state : !t

// CHECK-LABEL: func.func @only_mutable_reads_keep_their_order
//  CHECK-NEXT:   %[[W:.+]] = ingot.parameter @w
//  CHECK-NEXT:   %[[OLD:.+]] = ingot.parameter mutable @state
//  CHECK-NEXT:   ingot.set_parameter @state
//  CHECK-NEXT:   %[[NEW:.+]] = ingot.parameter mutable @state
//  CHECK-NEXT:   return %[[W]], %[[OLD]], %[[W]], %[[NEW]]
func.func @only_mutable_reads_keep_their_order(%x: !t) -> (!t, !t, !t, !t) {
  %w = ingot.parameter @w : !t
  %old = ingot.parameter mutable @state : !t
  ingot.set_parameter @state, %x : !t
  %again = ingot.parameter @w : !t
  %new = ingot.parameter mutable @state : !t
  return %w, %old, %again, %new : !t, !t, !t, !t
}

// Every op reads back from its own syntax and from the generic one.
// RUN: ingot-opt %s | ingot-opt > %t.custom
// RUN: ingot-opt %s --mlir-print-op-generic | ingot-opt > %t.generic
// RUN: diff %t.custom %t.generic
// RUN: FileCheck %s < %t.custom

!t = tensor<4x4xf32>
!v = tensor<4xf32>
!flags = tensor<4x4xi1>
!c = tensor<i1>
!n = tensor<?xi64, #ingot.extents<n>>
!image = tensor<1x4x4x2xf32>

// CHECK: ingot.global frozen @w = <"weights.bin", 3, 64> : tensor<4x4xf32>
// CHECK: ingot.global settable @"fc/bias:0" : tensor<4xf32>
// CHECK: ingot.global mutable @state : tensor<4x4xf32>
ingot.global frozen @w = <"weights.bin", 3, 64> : !t
ingot.global settable @"fc/bias:0" : !v
ingot.global mutable @state : !t

// CHECK-LABEL: func.func @program
func.func @program(%c: !c, %length: tensor<i64>) {
  // CHECK: ingot.parameter @w : tensor<4x4xf32>
  %w = ingot.parameter @w : !t
  // CHECK: ingot.parameter mutable @state
  %state = ingot.parameter mutable @state : !t
  // CHECK: ingot.set_parameter @state, %{{.+}} : tensor<4x4xf32>
  ingot.set_parameter @state, %w : !t
  // CHECK: ingot.constant dense<[1, 2]> : tensor<2xi64>
  %pair = ingot.constant dense<[1, 2]> : tensor<2xi64>
  // CHECK: ingot.bind_dimension "n" = %arg1
  ingot.bind_dimension "n" = %length : tensor<i64>
  // CHECK: ingot.require <n - 4>, "n must be 4"
  ingot.require <n - 4>, "n must be 4"
  // CHECK: ingot.if %arg0
  // CHECK: } else {
  %either = ingot.if %c : (!c) -> !t {
    ingot.yield %w : !t
  } else {
    ingot.yield %state : !t
  }
  // CHECK: ingot.while %arg0(%{{.+}})
  // CHECK: ingot.yield %arg0, %arg2
  %last = ingot.while %c(%w) : (!c, !t) -> !t {
  ^body(%carried: !t):
    ingot.yield %c, %carried : !c, !t
  }
  return
}

// CHECK-LABEL: func.func @elementwise
func.func @elementwise(%x: !t, %row: tensor<1x4xf32>, %v: !v) {
  // CHECK: ingot.unary gelu %arg0
  %0 = ingot.unary gelu %x : (!t) -> !t
  // CHECK: ingot.binary pow %arg0, %arg1
  %1 = ingot.binary pow %x, %row : (!t, tensor<1x4xf32>) -> !t
  // CHECK: ingot.compare le %arg0, %arg0
  %2 = ingot.compare le %x, %x : (!t, !t) -> !flags
  // CHECK: ingot.select %{{.+}}, %arg0, %arg0
  %3 = ingot.select %2, %x, %x : (!flags, !t, !t) -> !t
  // CHECK: ingot.cast %arg0 {{.*}} -> tensor<4x4xui8>
  %4 = ingot.cast %x : (!t) -> tensor<4x4xui8>
  // CHECK: = ingot.dropout %arg0
  %5:2 = ingot.dropout %x : (!t) -> (!t, !flags)
  // CHECK: ingot.batch_norm %arg0, %arg2, %arg2, %arg2, %arg2 {axis = 1 : i64, epsilon = 2.500000e-01
  %6 = ingot.batch_norm %x, %v, %v, %v, %v {axis = 1, epsilon = 0.25} : (!t, !v, !v, !v, !v) -> !t
  return
}

// CHECK-LABEL: func.func @indexing
func.func @indexing(%x: !t, %fill: tensor<f32>, %indices: !n, %image: !image) {
  // CHECK: ingot.extents <n, 3>
  %0 = ingot.extents <n, 3> : () -> tensor<2xi64>
  // CHECK: ingot.iota : () -> tensor<?xi64, #ingot.extents<n>>
  %1 = ingot.iota : () -> !n
  // CHECK: ingot.reshape %arg0
  %2 = ingot.reshape %x : (!t) -> tensor<1x16xf32>
  // CHECK: ingot.transpose %arg0 [1, 0]
  %3 = ingot.transpose %x [1, 0] : (!t) -> !t
  // CHECK: ingot.broadcast
  %4 = ingot.broadcast %2 : (tensor<1x16xf32>) -> tensor<3x16xf32>
  // CHECK: ingot.slice %arg0 from <3, 0> by [-1, 2]
  %5 = ingot.slice %x from <3, 0> by [-1, 2] : (!t) -> tensor<4x2xf32>
  // CHECK: ingot.concat %arg0, %arg0 along 1
  %6 = ingot.concat %x, %x along 1 : (!t, !t) -> tensor<4x8xf32>
  // CHECK: ingot.pad %arg0 with %arg1 low <1, -1> high <0, 2>
  %7 = ingot.pad %x with %fill low <1, -1> high <0, 2> : (!t, tensor<f32>) -> tensor<5x5xf32>
  // CHECK: ingot.gather %arg2[%arg2] [-1]
  %8 = ingot.gather %indices[%indices] [-1] : (!n, !n) -> !n
  // CHECK: ingot.windows %arg3 {{.*}}window = array<i64: 3, 2>
  %9 = ingot.windows %image {window = array<i64: 3, 2>, strides = array<i64: 1, 1>,
                             dilations = array<i64: 1, 1>} : (!image) -> tensor<1x2x3x3x2x2xf32>
  return
}

// CHECK-LABEL: func.func @anchors
func.func @anchors(%x: !t, %keep: !flags, %image: !image, %filter: tensor<3x3x1x2xf32>,
                   %panels: tensor<1x4x16xf32>) {
  // CHECK: ingot.matmul %arg0, %arg0
  %0 = ingot.matmul %x, %x : (!t, !t) -> !t
  // CHECK: ingot.conv %arg2, %arg3 {{.*}}groups = 2
  %1 = ingot.conv %image, %filter {strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>,
      low = #ingot.extents<1, 1>, high = #ingot.extents<1, 1>, groups = 2}
      : (!image, tensor<3x3x1x2xf32>) -> !image
  // CHECK: ingot.pool max %arg2 {{.*}}taps = array<i64: 2, 2>
  %2 = ingot.pool max %image {taps = array<i64: 2, 2>, strides = array<i64: 2, 2>,
      dilations = array<i64: 1, 1>, low = #ingot.extents<0, 0>, high = #ingot.extents<0, 0>}
      : (!image) -> tensor<1x2x2x2xf32>
  // CHECK: ingot.reduce mean %arg0 [1]
  %3 = ingot.reduce mean %x [1] : (!t) -> tensor<4x1xf32>
  // CHECK: ingot.softmax %arg0 {log}
  %4 = ingot.softmax %x {log} : (!t) -> !t
  // CHECK: ingot.layer_norm %arg0 {epsilon = 2.500000e-01
  %5 = ingot.layer_norm %x {epsilon = 0.25} : (!t) -> !t
  // CHECK: ingot.attention %arg0, %arg0, %arg0 bias %arg0 keep %arg1 {fill = -2.0{{.*}}, zero_nan}
  %6 = ingot.attention %x, %x, %x bias %x keep %keep {scale = 0.5, fill = -2.0, zero_nan}
      : (!t, !t, !t, !t, !flags) -> !t
  // CHECK: ingot.packed_matmul %arg0, %arg4 {depth_rank = 1
  %7 = ingot.packed_matmul %x, %panels {depth_rank = 1} : (!t, tensor<1x4x16xf32>) -> !t
  return
}

// CHECK-LABEL: func.func @groups
func.func @groups(%x: !t, %old: !t) {
  // CHECK: ingot.view %arg0 at <8>
  %row = ingot.view %x at <8> : (!t) -> !v
  // CHECK: ingot.group(%{{.+}}) into %arg1 store <i0 + 4>
  %0 = ingot.group(%row) into %old store <i0 + 4> : (!v, !t) -> !t {
  ^body(%input: !v):
    // CHECK: ingot.map : () -> tensor<4xf32>
    %rows = ingot.map : () -> !v {
      // CHECK: ingot.index <i0>
      %i = ingot.index <i0>
      %inside = arith.cmpi sle, %i, %i : i64
      // CHECK: ingot.check_index
      ingot.check_index %inside
      // CHECK: ingot.load %arg2 at <-i0> plus %{{.+}} if %{{.+}} : tensor<4xf32> -> f32
      %element = ingot.load %input at <-i0> plus %i if %inside : !v -> f32
      ingot.yield %element : f32
    }
    %anchor = ingot.softmax %rows : (!v) -> !v
    // CHECK: ingot.map %{{.+}} : (tensor<4xf32>) -> tensor<4xf32>
    %result = ingot.map %anchor : (!v) -> !v {
    ^body(%element: f32):
      ingot.yield %element : f32
    }
    ingot.yield %result : !v
  }
  return
}

// CHECK-LABEL: func.func @ordered
func.func @ordered(%x: !t, %i: tensor<4x1xi64>, %e: tensor<4xi1>, %t: tensor<f32>, %l: tensor<i64>) {
  // CHECK: ingot.cumulate mul %arg0 along 1
  %0 = ingot.cumulate mul %x along 1 : (!t) -> !t
  // CHECK: ingot.scatter max %0 into %arg0[%arg1] [-1, 1]
  %1 = ingot.scatter max %0 into %x[%i] [-1, 1] : (!t, !t, tensor<4x1xi64>) -> !t
  // CHECK: ingot.argsort %arg0 {descending} : {{.+}} -> tensor<4x2xi64>
  %2 = ingot.argsort %x {descending} : (!t) -> tensor<4x2xi64>
  // CHECK: ingot.suppress %arg0, %arg2, %arg3, %arg4
  %3 = ingot.suppress %x, %e, %t, %l : (!t, tensor<4xi1>, tensor<f32>, tensor<i64>) -> tensor<4xi1>
  return
}

// CHECK-LABEL: func.func @spreading_and_stacking
func.func @spreading_and_stacking(%x: tensor<1x5x2xf32>, %w: tensor<3x2x4xf32>, %c: !c, %n: !n) {
  // CHECK: ingot.conv_transpose %arg0, %arg1 {{.+}} -> tensor<1x12x4xf32>
  %0 = ingot.conv_transpose %x, %w {strides = array<i64: 2>, dilations = array<i64: 1>, groups = 1,
      low = #ingot.extents<1>, high = #ingot.extents<-2>}
      : (tensor<1x5x2xf32>, tensor<3x2x4xf32>) -> tensor<1x12x4xf32>
  // CHECK: ingot.bitcast %arg0 : {{.+}} -> tensor<1x5x2xi32>
  %1 = ingot.bitcast %x : (tensor<1x5x2xf32>) -> tensor<1x5x2xi32>
  // CHECK: ingot.while %arg2() limit <n> round "step"
  %2 = ingot.while %c() limit <n> round "step" : (!c) -> !n {
    %step = ingot.extents <step> : () -> tensor<i64>
    ingot.yield %c, %step : !c, tensor<i64>
  }
  return
}

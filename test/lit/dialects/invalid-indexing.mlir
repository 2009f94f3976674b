// RUN: ingot-opt %s --split-input-file --verify-diagnostics

func.func @reshape_c1_count(%a: tensor<2x3xf32>) {
  // expected-error @below {{must be equal, but are 6 and 8}}
  %r = ingot.reshape %a : (tensor<2x3xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @transpose_c1_repeated_axis(%a: tensor<2x3xf32>) {
  // expected-error @below {{must name every axis exactly once}}
  %r = ingot.transpose %a [0, 0] : (tensor<2x3xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @broadcast_c1_rank(%a: tensor<3xf32>) {
  // expected-error @below {{the ranks differ}}
  %r = ingot.broadcast %a : (tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @broadcast_c1_extent(%a: tensor<2xf32>) {
  // expected-error @below {{the shape [2] does not broadcast to [4]}}
  %r = ingot.broadcast %a : (tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @slice_c1_past_the_end(%a: tensor<5xf32>) {
  // expected-error @below {{the slice must lie inside its input}}
  %r = ingot.slice %a from <1> by [2] : (tensor<5xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @slice_c1_before_the_start(%a: tensor<5xf32>) {
  // expected-error @below {{the slice must lie inside its input}}
  %r = ingot.slice %a from <1> by [-1] : (tensor<5xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @concat_c1_element_types(%a: tensor<2xf32>, %b: tensor<2xi32>) {
  // expected-error @below {{the operands are float32 and int32}}
  %r = ingot.concat %a, %b along 0 : (tensor<2xf32>, tensor<2xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @concat_c1_extents(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @below {{the extents of axis 1 must be equal, but are 3 and 4}}
  %r = ingot.concat %a, %b along 0 : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @gather_c1_count(%a: tensor<4x4xf32>, %b: tensor<2xi64>) {
  // expected-error @below {{one tensor of indices for each source that is -1}}
  %r = ingot.gather %a[%b] [-1, -1] : (tensor<4x4xf32>, tensor<2xi64>) -> tensor<2xf32>
  return
}

// -----

func.func @gather_c1_float_indices(%a: tensor<4xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{indices must be integers, not float32}}
  %r = ingot.gather %a[%b] [-1] : (tensor<4xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @gather_c1_rank(%a: tensor<4xf32>, %b: tensor<2x1xi64>) {
  // expected-error @below {{the ranks differ}}
  %r = ingot.gather %a[%b] [-1] : (tensor<4xf32>, tensor<2x1xi64>) -> tensor<2xf32>
  return
}

// -----

func.func @gather_c2_short_axis(%a: tensor<2x4xf32>, %b: tensor<3xi64>) {
  // expected-error @below {{the indices reach past the data}}
  %r = ingot.gather %a[%b] [0, -1] : (tensor<2x4xf32>, tensor<3xi64>) -> tensor<3xf32>
  return
}

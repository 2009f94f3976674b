// RUN: ingot-opt %s --split-input-file --verify-diagnostics

func.func @cumulate_c1_kind(%x: tensor<4xf32>) {
  // expected-error @below {{cannot cumulate float32 by sub}}
  %r = ingot.cumulate sub %x along 0 : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @cumulate_c1_axis(%x: tensor<4xf32>) {
  // expected-error @below {{the input [4] has no axis 1}}
  %r = ingot.cumulate add %x along 1 : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @scatter_c1_missing_indices(%x: tensor<4xf32>) {
  // expected-error @below {{one tensor of indices for each source that is -1}}
  %r = ingot.scatter add %x into %x[] [-1] : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @scatter_c1_updates_too_wide(%x: tensor<4x2xf32>, %u: tensor<1x3xf32>, %i: tensor<1x1xi64>) {
  // expected-error @below {{the indices reach past the data: 3 must be at most 2}}
  %r = ingot.scatter replace %u into %x[%i] [-1, 1]
      : (tensor<4x2xf32>, tensor<1x3xf32>, tensor<1x1xi64>) -> tensor<4x2xf32>
  return
}

// -----

func.func @argsort_c1_too_many(%x: tensor<2x4xf32>) {
  // expected-error @below {{more elements are asked for than there are: 5 must be at most 4}}
  %r = ingot.argsort %x : (tensor<2x4xf32>) -> tensor<2x5xi64>
  return
}

// -----

func.func @suppress_c1_count(%b: tensor<3x4xf32>, %e: tensor<5xi1>, %t: tensor<f32>, %l: tensor<i64>) {
  // expected-error @below {{the numbers of boxes and of scores must be equal, but are 3 and 5}}
  %r = ingot.suppress %b, %e, %t, %l
      : (tensor<3x4xf32>, tensor<5xi1>, tensor<f32>, tensor<i64>) -> tensor<5xi1>
  return
}

// -----

func.func @suppress_c1_corners(%b: tensor<5x3xf32>, %e: tensor<5xi1>, %t: tensor<f32>, %l: tensor<i64>) {
  // expected-error @below {{[5, 3] is not a box for each of [5]}}
  %r = ingot.suppress %b, %e, %t, %l
      : (tensor<5x3xf32>, tensor<5xi1>, tensor<f32>, tensor<i64>) -> tensor<5xi1>
  return
}

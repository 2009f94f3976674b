// RUN: ingot-opt %s --split-input-file --verify-diagnostics --ingot-form-groups --ingot-lower-to-kernels

func.func @unbound_dimension() -> tensor<?xi64, #ingot.extents<n>> {
  // expected-error @below {{the extent n has a dimension that no input, loop or branch gives a value}}
  %y = ingot.iota : () -> tensor<?xi64, #ingot.extents<n>>
  return %y : tensor<?xi64, #ingot.extents<n>>
}

// -----

// expected-error @below {{with named extents}}
func.func @unnamed_extent(%x: tensor<?xf32>) -> tensor<?xf32> {
  return %x : tensor<?xf32>
}

// -----

// expected-error @below {{the parameter 'w' has no value}}
ingot.global frozen @w : tensor<4xf32>
func.func @parameter_without_bytes() -> tensor<4xf32> {
  %w = ingot.parameter @w : tensor<4xf32>
  return %w : tensor<4xf32>
}

// -----

func.func @unprepared_product(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  // expected-error @below {{has no CPU kernel in this form}}
  %y = ingot.matmul %x, %x : (tensor<2x2xf32>, tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}

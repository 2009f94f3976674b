// RUN: ingot-opt %s --split-input-file --verify-diagnostics

func.func @unary_c1_sqrt_of_integers(%a: tensor<4xi32>) {
  // expected-error @below {{sqrt is not defined for int32}}
  %r = ingot.unary sqrt %a : (tensor<4xi32>) -> tensor<4xi32>
  return
}

// -----

func.func @unary_c1_not_of_floats(%a: tensor<4xf32>) {
  // expected-error @below {{not is not defined for float32}}
  %r = ingot.unary not %a : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @unary_c1_neg_of_booleans(%a: tensor<4xi1>) {
  // expected-error @below {{neg is not defined for bool}}
  %r = ingot.unary neg %a : (tensor<4xi1>) -> tensor<4xi1>
  return
}

// -----

func.func @binary_c1_element_types(%a: tensor<4xf32>, %b: tensor<4xi32>) {
  // expected-error @below {{the operands are float32 and int32}}
  %r = ingot.binary add %a, %b : (tensor<4xf32>, tensor<4xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @binary_c1_shapes(%a: tensor<4xf32>, %b: tensor<3xf32>) {
  // expected-error @below {{does not broadcast}}
  %r = ingot.binary add %a, %b : (tensor<4xf32>, tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @binary_c1_ranks(%a: tensor<4x4xf32>, %b: tensor<4xf32>) {
  // expected-error @below {{the ranks differ}}
  %r = ingot.binary add %a, %b : (tensor<4x4xf32>, tensor<4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @binary_c2_xor_of_floats(%a: tensor<4xf32>, %b: tensor<4xf32>) {
  // expected-error @below {{xor is not defined for float32}}
  %r = ingot.binary xor %a, %b : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @binary_c2_pow_of_integers(%a: tensor<4xi32>, %b: tensor<4xi32>) {
  // expected-error @below {{pow is not defined for int32}}
  %r = ingot.binary pow %a, %b : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  return
}

// -----

func.func @batch_norm_c1_length(%a: tensor<2x4xf32>, %b: tensor<3xf32>) {
  // expected-error @below {{a statistic's length and the channel count must be equal, but are 3 and 4}}
  %r = ingot.batch_norm %a, %b, %b, %b, %b {axis = 1, epsilon = 0.25}
      : (tensor<2x4xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>)
      -> tensor<2x4xf32>
  return
}

// -----

func.func @wrong_result(%a: tensor<4xf32>) {
  // expected-error @below {{gives 'tensor<4xf32>', not 'tensor<5xf32>'}}
  %r = ingot.unary exp %a : (tensor<4xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @unnamed_extent(%a: tensor<?xf32>) {
  // expected-error @below {{dynamic axes are spelled out}}
  %r = ingot.unary exp %a : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @binary_c2_shift_of_floats(%x: tensor<4xf32>) {
  // expected-error @below {{shl is not defined for float32}}
  %r = ingot.binary shl %x, %x : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @bitcast_c1_width(%x: tensor<4xf32>) {
  // expected-error @below {{float32 and int64 are not equally wide}}
  %r = ingot.bitcast %x : (tensor<4xf32>) -> tensor<4xi64>
  return
}

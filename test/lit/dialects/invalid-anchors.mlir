// RUN: ingot-opt %s --split-input-file --verify-diagnostics

func.func @matmul_c1_element_types(%a: tensor<2x2xf32>, %b: tensor<2x2xf16>) {
  // expected-error @below {{the operands are float32 and float16}}
  %r = ingot.matmul %a, %b : (tensor<2x2xf32>, tensor<2x2xf16>) -> tensor<2x2xf32>
  return
}

// -----

func.func @matmul_c1_rank(%a: tensor<2x2xf32>, %b: tensor<2xf32>) {
  // expected-error @below {{both need one rank, 2 or more}}
  %r = ingot.matmul %a, %b : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @matmul_c1_batches(%a: tensor<2x4x4xf32>, %b: tensor<3x4x4xf32>) {
  // expected-error @below {{does not broadcast}}
  %r = ingot.matmul %a, %b : (tensor<2x4x4xf32>, tensor<3x4x4xf32>) -> tensor<2x4x4xf32>
  return
}

// -----

func.func @matmul_c2_depth(%a: tensor<2x3xf32>, %b: tensor<4x2xf32>) {
  // expected-error @below {{must be equal, but are 3 and 4}}
  %r = ingot.matmul %a, %b : (tensor<2x3xf32>, tensor<4x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @conv_c1_dynamic_filter(
    %a: tensor<1x5x2xf32>, %b: tensor<?x2x2xf32, #ingot.extents<k, 2, 2>>) {
  // expected-error @below {{the filter needs a fixed shape}}
  %r = ingot.conv %a, %b {strides = array<i64: 1>, dilations = array<i64: 1>, groups = 1,
      low = #ingot.extents<0>, high = #ingot.extents<0>}
      : (tensor<1x5x2xf32>, tensor<?x2x2xf32, #ingot.extents<k, 2, 2>>) -> tensor<1x3x2xf32>
  return
}

// -----

func.func @conv_c1_output_groups(%a: tensor<1x5x2xf32>, %b: tensor<3x1x3xf32>) {
  // expected-error @below {{3 output channels cannot form 2 groups}}
  %r = ingot.conv %a, %b {strides = array<i64: 1>, dilations = array<i64: 1>, groups = 2,
      low = #ingot.extents<0>, high = #ingot.extents<0>}
      : (tensor<1x5x2xf32>, tensor<3x1x3xf32>) -> tensor<1x3x3xf32>
  return
}

// -----

func.func @conv_c1_input_groups(%a: tensor<1x5x3xf32>, %b: tensor<3x1x2xf32>) {
  // expected-error @below {{the channels of the input and of the filter must be equal}}
  %r = ingot.conv %a, %b {strides = array<i64: 1>, dilations = array<i64: 1>, groups = 2,
      low = #ingot.extents<0>, high = #ingot.extents<0>}
      : (tensor<1x5x3xf32>, tensor<3x1x2xf32>) -> tensor<1x3x2xf32>
  return
}

// -----

func.func @conv_c2_window(%a: tensor<1x2x2xf32>, %b: tensor<3x2x2xf32>) {
  // expected-error @below {{the window must fit in the padded input}}
  %r = ingot.conv %a, %b {strides = array<i64: 1>, dilations = array<i64: 1>, groups = 1,
      low = #ingot.extents<0>, high = #ingot.extents<0>}
      : (tensor<1x2x2xf32>, tensor<3x2x2xf32>) -> tensor<1x0x2xf32>
  return
}

// -----

func.func @reduce_c1_order(%a: tensor<2x3xf32>) {
  // expected-error @below {{axis 0 is repeated, out of order}}
  %r = ingot.reduce sum %a [1, 0] : (tensor<2x3xf32>) -> tensor<1x1xf32>
  return
}

// -----

func.func @reduce_c1_range(%a: tensor<2x3xf32>) {
  // expected-error @below {{not among the input's 2}}
  %r = ingot.reduce sum %a [2] : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @attention_c1_rank(%a: tensor<1x4x4xf32>, %b: tensor<4x4xf32>, %c: tensor<4x4xf32>) {
  // expected-error @below {{both need one rank}}
  %r = ingot.attention %a, %b, %c {scale = 1.0}
      : (tensor<1x4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @attention_c1_batches(
    %a: tensor<2x4x4xf32>, %b: tensor<2x4x4xf32>, %c: tensor<3x4x4xf32>) {
  // expected-error @below {{does not broadcast}}
  %r = ingot.attention %a, %b, %c {scale = 1.0}
      : (tensor<2x4x4xf32>, tensor<2x4x4xf32>, tensor<3x4x4xf32>) -> tensor<2x4x4xf32>
  return
}

// -----

func.func @attention_c2_bias(
    %a: tensor<4x4xf32>, %b: tensor<4x4xf32>, %c: tensor<4x4xf32>, %d: tensor<4x3xf32>) {
  // expected-error @below {{the shape [4, 3] does not broadcast to [4, 4]}}
  %r = ingot.attention %a, %b, %c bias %d {scale = 1.0}
      : (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x3xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @attention_c2_keep(
    %a: tensor<4x4xf32>, %b: tensor<4x4xf32>, %c: tensor<4x4xf32>, %d: tensor<3x4xi1>) {
  // expected-error @below {{the shape [3, 4] does not broadcast to [4, 4]}}
  %r = ingot.attention %a, %b, %c keep %d {scale = 1.0}
      : (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>, tensor<3x4xi1>) -> tensor<4x4xf32>
  return
}

// -----

func.func @conv_transpose_c1_dynamic_filter(
    %a: tensor<1x5x2xf32>, %b: tensor<?x2x2xf32, #ingot.extents<k, 2, 2>>) {
  // expected-error @below {{the filter needs a fixed shape}}
  %r = ingot.conv_transpose %a, %b {strides = array<i64: 1>, dilations = array<i64: 1>, groups = 1,
      low = #ingot.extents<0>, high = #ingot.extents<0>}
      : (tensor<1x5x2xf32>, tensor<?x2x2xf32, #ingot.extents<k, 2, 2>>) -> tensor<1x7x2xf32>
  return
}

// -----

func.func @conv_transpose_c1_output_groups(%a: tensor<1x5x2xf32>, %b: tensor<3x1x3xf32>) {
  // expected-error @below {{3 output channels cannot form 2 groups}}
  %r = ingot.conv_transpose %a, %b {strides = array<i64: 1>, dilations = array<i64: 1>, groups = 2,
      low = #ingot.extents<0>, high = #ingot.extents<0>}
      : (tensor<1x5x2xf32>, tensor<3x1x3xf32>) -> tensor<1x7x3xf32>
  return
}

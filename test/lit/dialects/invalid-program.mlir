// RUN: ingot-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{with a static shape}}
ingot.global frozen @global_c1_dynamic : tensor<?xf32, #ingot.extents<n>>

// -----

// expected-error @below {{takes 16 bytes, but its initial value has 12}}
ingot.global frozen @global_c2_length = <"weights.bin", 0, 12> : tensor<4xf32>

// -----

func.func @parameter_undeclared() {
  // expected-error @below {{@w is not a parameter}}
  %w = ingot.parameter @w : tensor<4xf32>
  return
}

// -----

ingot.global frozen @w : tensor<4xf32>
func.func @parameter_c1_type() {
  // expected-error @below {{@w is 'tensor<4xf32>', not 'tensor<5xf32>'}}
  %w = ingot.parameter @w : tensor<5xf32>
  return
}

// -----

ingot.global mutable @state : tensor<4xf32>
func.func @parameter_c2_pure_read_of_state() {
  // expected-error @below {{must say `mutable` exactly if its parameter is}}
  %state = ingot.parameter @state : tensor<4xf32>
  return
}

// -----

ingot.global mutable @state : tensor<4xf32>
func.func @set_parameter_c1_type(%x: tensor<5xf32>) {
  // expected-error @below {{@state is 'tensor<4xf32>', not 'tensor<5xf32>'}}
  ingot.set_parameter @state, %x : tensor<5xf32>
  return
}

// -----

ingot.global settable @w : tensor<4xf32>
func.func @set_parameter_c2_in_an_entry(%x: tensor<4xf32>) {
  // expected-error @below {{writes @w, which is not mutable}}
  ingot.set_parameter @w, %x : tensor<4xf32>
  return
}

// -----

func.func @if_c1_count(%c: tensor<i1>) {
  // expected-error @below {{has 1 results but 0 yielded values}}
  %r = ingot.if %c : (tensor<i1>) -> tensor<i1> {
    ingot.yield %c : tensor<i1>
  } else {
    ingot.yield
  }
  return
}

// -----

func.func @if_c1_rank(%c: tensor<i1>, %x: tensor<1xi1>) {
  // expected-error @below {{has 'tensor<1xi1>' among its yielded values}}
  %r = ingot.if %c : (tensor<i1>) -> tensor<i1> {
    ingot.yield %x : tensor<1xi1>
  } else {
    ingot.yield %c : tensor<i1>
  }
  return
}

// -----

func.func @while_c1_element_type(%c: tensor<i1>, %x: tensor<f32>) {
  // expected-error @below {{has 'tensor<i32>' among its arguments}}
  %r = ingot.while %c(%x) : (tensor<i1>, tensor<f32>) -> tensor<f32> {
  ^body(%y: tensor<i32>):
    ingot.yield %c, %x : tensor<i1>, tensor<f32>
  }
  return
}

// -----

func.func @while_without_a_condition(%c: tensor<i1>, %x: tensor<f32>) {
  // expected-error @below {{must yield the next condition first}}
  %r = ingot.while %c(%x) : (tensor<i1>, tensor<f32>) -> tensor<f32> {
  ^body(%y: tensor<f32>):
    ingot.yield %y : tensor<f32>
  }
  return
}

// -----

func.func @group_without_a_map(%x: tensor<4xf32>) {
  // expected-error @below {{must yield one map}}
  %r = ingot.group(%x) store <i0> : (tensor<4xf32>) -> tensor<4xf32> {
  ^body(%y: tensor<4xf32>):
    ingot.yield %y : tensor<4xf32>
  }
  return
}

// -----

func.func @while_c1_stack_without_a_new_axis(%c: tensor<i1>, %x: tensor<2xf32>) {
  // expected-error @below {{has 'tensor<2xf32>' among its stacked values}}
  %r = ingot.while %c() limit <2> : (tensor<i1>) -> tensor<2xf32> {
    ingot.yield %c, %x : tensor<i1>, tensor<2xf32>
  }
  return
}

// RUN: rm -rf %t && mkdir %t && cd %t && printf abcd > weights
// RUN: ingot-opt %s --split-input-file --verify-diagnostics --ingot-evaluate=side-file=side

!t = tensor<4xi8>
// expected-error @below {{cannot read the parameter 'w' from missing: No such file}}
ingot.global frozen @w = <"missing", 0, 4> : !t
ingot.global frozen @out : !t
func.func private @startup() {
  %w = ingot.parameter @w : !t
  ingot.set_parameter @out, %w : !t
  return
}

// -----

!t = tensor<4xi8>
// expected-error @below {{it needs 4 bytes at offset 1, but the file has 4}}
ingot.global frozen @w = <"weights", 1, 4> : !t
ingot.global frozen @out : !t
func.func private @startup() {
  %w = ingot.parameter @w : !t
  ingot.set_parameter @out, %w : !t
  return
}

// -----

!t = tensor<4xi8>
ingot.global settable @w = <"weights", 0, 4> : !t
ingot.global frozen @out : !t
func.func private @startup() {
  // expected-error @below {{computed from @w, which has no fixed value}}
  %w = ingot.parameter @w : !t
  ingot.set_parameter @out, %w : !t
  return
}

// -----

!t = tensor<4xi8>
ingot.global frozen @w = <"weights", 0, 4> : !t
ingot.global frozen @out : !t
// expected-error @below {{out of range}}
func.func private @startup() {
  %w = ingot.parameter @w : !t
  %g = ingot.gather %w[%w] [-1] : (!t, !t) -> !t
  ingot.set_parameter @out, %g : !t
  return
}

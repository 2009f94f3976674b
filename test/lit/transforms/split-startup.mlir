// RUN: ingot-opt %s --split-input-file --verify-diagnostics --ingot-split-startup | FileCheck %s

// Each function reads only its own sources, and repeats what it shares with another.

//   CHECK-NOT: @startup
// CHECK-LABEL: func.func private @derive.filter() -> tensor<4xf32> attributes {ingot.derives = @filter}
//  CHECK-NEXT:   %[[W:.+]] = ingot.parameter @w
//  CHECK-NEXT:   %[[V:.+]] = ingot.parameter @variance
//  CHECK-NEXT:   %[[D:.+]] = ingot.unary sqrt %[[V]]
//  CHECK-NEXT:   %[[F:.+]] = ingot.binary div %[[W]], %[[D]]
//  CHECK-NEXT:   return %[[F]]
// CHECK-LABEL: func.func private @derive.shift()
//  CHECK-NEXT:   %[[V:.+]] = ingot.parameter @variance
//  CHECK-NEXT:   %[[M:.+]] = ingot.parameter @mean
//  CHECK-NEXT:   %[[D:.+]] = ingot.unary sqrt %[[V]]
//  CHECK-NEXT:   %[[S:.+]] = ingot.binary div %[[M]], %[[D]]
//  CHECK-NEXT:   return %[[S]]

!t = tensor<4xf32>
ingot.global settable @w : !t
ingot.global settable @variance : !t
ingot.global frozen @mean : !t
ingot.global settable @filter : !t
ingot.global settable @shift : !t

func.func private @startup() {
  %w = ingot.parameter @w : !t
  %variance = ingot.parameter @variance : !t
  %mean = ingot.parameter @mean : !t
  %deviation = ingot.unary sqrt %variance : (!t) -> !t
  %filter = ingot.binary div %w, %deviation : (!t, !t) -> !t
  %shift = ingot.binary div %mean, %deviation : (!t, !t) -> !t
  ingot.set_parameter @filter, %filter : !t
  ingot.set_parameter @shift, %shift : !t
  return
}

// -----

// A read sees the write before it, and the last write stands.

// CHECK-LABEL: func.func private @derive.first()
//  CHECK-NEXT:   %[[W:.+]] = ingot.parameter @w
//  CHECK-NEXT:   return %[[W]]
// CHECK-LABEL: func.func private @derive.second()
//  CHECK-NEXT:   %[[W:.+]] = ingot.parameter @w
//  CHECK-NEXT:   %[[N:.+]] = ingot.unary neg %[[W]]
//  CHECK-NEXT:   return %[[N]]

!t = tensor<4xf32>
ingot.global settable @w : !t
ingot.global settable @first : !t
ingot.global settable @second : !t

func.func private @startup() {
  %w = ingot.parameter @w : !t
  %negated = ingot.unary neg %w : (!t) -> !t
  ingot.set_parameter @first, %negated : !t
  %first = ingot.parameter @first : !t
  ingot.set_parameter @second, %first : !t
  ingot.set_parameter @first, %w : !t
  return
}

// -----

!t = tensor<4xf32>
ingot.global settable @w : !t

func.func private @startup() {
  // expected-error @below {{reads @w before it writes it}}
  %w = ingot.parameter @w : !t
  ingot.set_parameter @w, %w : !t
  return
}

// -----

!t = tensor<4xf32>
ingot.global settable @w : !t
ingot.global mutable @state : !t

func.func private @startup() {
  %w = ingot.parameter @w : !t
  // expected-error @below {{can write @state only outside branches and loops, and if it is not mutable}}
  ingot.set_parameter @state, %w : !t
  return
}

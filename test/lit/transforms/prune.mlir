// RUN: ingot-opt %s --split-input-file --ingot-prune | FileCheck %s --implicit-check-not='{{ ingot[.]}}'

!t = tensor<4xf32>

//      CHECK: ingot.global frozen @read
// CHECK-NEXT: func.func @drops_dead_ops_and_their_parameters
// CHECK-NEXT:   ingot.parameter @read
// CHECK-NEXT:   return
ingot.global frozen @read : !t
ingot.global frozen @unread : !t
func.func @drops_dead_ops_and_their_parameters() -> !t {
  %a = ingot.parameter @read : !t
  %b = ingot.parameter @unread : !t
  %dead = ingot.binary add %a, %b : (!t, !t) -> !t
  return %a : !t
}

// -----

!t = tensor<4xf32>

//      CHECK: ingot.global mutable @state
// CHECK-NEXT: func.func @drops_a_parameter_that_only_feeds_itself
// CHECK-NEXT:   %[[OLD:.+]] = ingot.parameter mutable @state
// CHECK-NEXT:   ingot.set_parameter @state
// CHECK-NEXT:   return %[[OLD]]
ingot.global mutable @state : !t
ingot.global mutable @total : !t
func.func @drops_a_parameter_that_only_feeds_itself(%x: !t) -> !t {
  %total = ingot.parameter mutable @total : !t
  %sum = ingot.binary add %total, %x : (!t, !t) -> !t
  ingot.set_parameter @total, %sum : !t
  %old = ingot.parameter mutable @state : !t
  ingot.set_parameter @state, %x : !t
  return %old : !t
}

// -----

!t = tensor<4xf32>

//      CHECK: module {
// CHECK-NEXT: }
ingot.global frozen @w : !t
ingot.global frozen @derived : !t
func.func private @startup() {
  %w = ingot.parameter @w : !t
  ingot.set_parameter @derived, %w : !t
  return
}

// -----

// CHECK-LABEL: func.func @drops_implied_checks
//  CHECK-NEXT:   ingot.require {{.*}} "at least 3"
//  CHECK-NEXT:   ingot.require {{.*}} "at least 4"
//  CHECK-NEXT:   return
func.func @drops_implied_checks(%x: tensor<?xf32, #ingot.extents<n>>) {
  ingot.require <max(0, 3 - n)>, "at least 3"
  ingot.require <max(0, 1 - floordiv(n, 2))>, "at least 2"
  ingot.require <max(0, 2 - floordiv(n, 2))>, "at least 4"
  return
}

// -----

// A check in a branch says nothing about what follows the branch.
// CHECK-LABEL: func.func @drops_repeated_checks
//  CHECK-NEXT:   ingot.require <n - 4>, "first"
//  CHECK-NEXT:   ingot.if
//  CHECK-NEXT:     ingot.require <n - 5>, "in a branch"
//  CHECK-NEXT:     ingot.yield
//       CHECK:     ingot.yield
//       CHECK:   ingot.require <n - 5>, "after the branch"
!c = tensor<i1>
func.func @drops_repeated_checks(%c: !c, %n: tensor<i64>) -> !c {
  ingot.require <0>, "always holds"
  ingot.require <n - 4>, "first"
  ingot.require <n - 4>, "again"
  %r = ingot.if %c : (!c) -> !c {
    ingot.require <n - 4>, "again, in a branch"
    ingot.require <n - 5>, "in a branch"
    ingot.yield %c : !c
  } else {
    ingot.yield %c : !c
  }
  ingot.require <n - 5>, "after the branch"
  return %r : !c
}

// -----

!c = tensor<i1>
!t = tensor<4xf32>

// CHECK-LABEL: func.func @drops_unused_control_flow
//  CHECK-NEXT:   return
ingot.global mutable @unread : !t
func.func @drops_unused_control_flow(%c: !c, %x: !t, %n: tensor<i64>) {
  ingot.bind_dimension "n" = %n : tensor<i64>
  ingot.if %c : (!c) -> () {
    ingot.require <n - 4>, "guards only dead work"
    ingot.set_parameter @unread, %x : !t
    ingot.yield
  } else {
    ingot.yield
  }
  %r = ingot.while %c(%x) : (!c, !t) -> !t {
  ^body(%y: !t):
    ingot.yield %c, %y : !c, !t
  }
  return
}

// -----

!c = tensor<i1>
!t = tensor<4xf32>

//      CHECK: ingot.global mutable @state
// CHECK-NEXT: func.func @keeps_a_branch_for_its_write
// CHECK-NEXT:   ingot.if
// CHECK-NEXT:     ingot.set_parameter @state
// CHECK-NEXT:     ingot.yield
//      CHECK:     ingot.yield
//      CHECK:   ingot.parameter mutable @state
ingot.global mutable @state : !t
func.func @keeps_a_branch_for_its_write(%c: !c, %x: !t) -> !t {
  ingot.if %c : (!c) -> () {
    ingot.set_parameter @state, %x : !t
    ingot.yield
  } else {
    ingot.yield
  }
  %r = ingot.parameter mutable @state : !t
  return %r : !t
}

// -----

!c = tensor<i1>
!m = tensor<?xf32, #ingot.extents<m>>
!r = tensor<?xi64, #ingot.extents<m + n>>

// The second branch has `m` too, but does not bind it.
// CHECK-LABEL: func.func @keeps_what_binds_a_dimension_in_use
//  CHECK-NEXT:   ingot.bind_dimension "n"
//  CHECK-NEXT:   ingot.if
//  CHECK-NEXT:     ingot.yield %arg1
//       CHECK:     ingot.yield %arg2
//  CHECK-NEXT:   }
//  CHECK-NEXT:   ingot.iota
func.func @keeps_what_binds_a_dimension_in_use(%c: !c, %a: tensor<2xf32>, %b: tensor<3xf32>,
                                               %n: tensor<i64>) -> !r {
  ingot.bind_dimension "n" = %n : tensor<i64>
  %binds = ingot.if %c : (!c) -> !m {
    ingot.yield %a : tensor<2xf32>
  } else {
    ingot.yield %b : tensor<3xf32>
  }
  %passes = ingot.if %c : (!c) -> !m {
    ingot.yield %binds : !m
  } else {
    ingot.yield %binds : !m
  }
  %r = ingot.iota : () -> !r
  return %r : !r
}

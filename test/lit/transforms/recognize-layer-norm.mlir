// RUN: ingot-opt %s --ingot-rewrite | FileCheck %s

!t = tensor<?x3x8xf32, #ingot.extents<n, 3, 8>>
!m = tensor<?x3x1xf32, #ingot.extents<n, 3, 1>>
!middle = tensor<?x1x8xf32, #ingot.extents<n, 1, 8>>
!both = tensor<?x1x1xf32, #ingot.extents<n, 1, 1>>
!outer = tensor<1x3x1xf32>
!s = tensor<1x1x1xf32>

// CHECK-LABEL: func.func @divides_by_the_root(
//  CHECK-NEXT:   %[[R:.+]] = ingot.layer_norm %arg0 {epsilon = 2.500000e-01
//  CHECK-NEXT:   return %[[R]]
func.func @divides_by_the_root(%x: !t) -> !t {
  %eps = ingot.constant dense<0.25> : !s
  %mean = ingot.reduce mean %x [2] : (!t) -> !m
  %d = ingot.binary sub %x, %mean : (!t, !m) -> !t
  %power = ingot.constant dense<2.0> : !s
  %square = ingot.binary pow %d, %power : (!t, !s) -> !t
  %variance = ingot.reduce mean %square [2] : (!t) -> !m
  %v = ingot.binary add %variance, %eps : (!m, !s) -> !m
  %root = ingot.unary sqrt %v : (!m) -> !m
  %r = ingot.binary div %d, %root : (!t, !m) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @multiplies_by_the_reciprocal(
//  CHECK-NEXT:   %[[R:.+]] = ingot.layer_norm %arg0 {epsilon = 2.500000e-01
//  CHECK-NEXT:   return %[[R]]
func.func @multiplies_by_the_reciprocal(%x: !t) -> !t {
  %eps = ingot.constant dense<0.25> : !s
  %mean = ingot.reduce mean %x [2] : (!t) -> !m
  %d = ingot.binary sub %x, %mean : (!t, !m) -> !t
  %square = ingot.binary mul %d, %d : (!t, !t) -> !t
  %variance = ingot.reduce mean %square [2] : (!t) -> !m
  %v = ingot.binary add %variance, %eps : (!m, !s) -> !m
  %one = ingot.constant dense<1.0> : !s
  %root = ingot.unary sqrt %v : (!m) -> !m
  %inverse = ingot.binary div %one, %root : (!s, !m) -> !m
  %r = ingot.binary mul %inverse, %d : (!m, !t) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @multiplies_by_a_power(
//  CHECK-NEXT:   %[[R:.+]] = ingot.layer_norm %arg0 {epsilon = 2.500000e-01
//  CHECK-NEXT:   return %[[R]]
func.func @multiplies_by_a_power(%x: !t) -> !t {
  %eps = ingot.constant dense<0.25> : !s
  %mean = ingot.reduce mean %x [2] : (!t) -> !m
  %d = ingot.binary sub %x, %mean : (!t, !m) -> !t
  %square = ingot.binary mul %d, %d : (!t, !t) -> !t
  %variance = ingot.reduce mean %square [2] : (!t) -> !m
  %v = ingot.binary add %variance, %eps : (!m, !s) -> !m
  %e = ingot.constant dense<-0.5> : !s
  %inverse = ingot.binary pow %v, %e : (!m, !s) -> !m
  %r = ingot.binary mul %d, %inverse : (!t, !m) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @moves_a_middle_axis_last(
//  CHECK-NEXT:   %[[X:.+]] = ingot.transpose %arg0 [0, 2, 1]
//  CHECK-NEXT:   %[[Y:.+]] = ingot.layer_norm %[[X]]
//  CHECK-NEXT:   ingot.transpose %[[Y]] [0, 2, 1]
func.func @moves_a_middle_axis_last(%x: !t) -> !t {
  %eps = ingot.constant dense<0.25> : !s
  %mean = ingot.reduce mean %x [1] : (!t) -> !middle
  %d = ingot.binary sub %x, %mean : (!t, !middle) -> !t
  %square = ingot.binary mul %d, %d : (!t, !t) -> !t
  %variance = ingot.reduce mean %square [1] : (!t) -> !middle
  %v = ingot.binary add %variance, %eps : (!middle, !s) -> !middle
  %root = ingot.unary sqrt %v : (!middle) -> !middle
  %r = ingot.binary div %d, %root : (!t, !middle) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @joins_two_axes(
//  CHECK-NEXT:   %[[X:.+]] = ingot.reshape %arg0 {{.*}} -> tensor<?x24xf32
//  CHECK-NEXT:   %[[Y:.+]] = ingot.layer_norm %[[X]]
//  CHECK-NEXT:   ingot.reshape %[[Y]]
func.func @joins_two_axes(%x: !t) -> !t {
  %eps = ingot.constant dense<0.25> : !s
  %mean = ingot.reduce mean %x [1, 2] : (!t) -> !both
  %d = ingot.binary sub %x, %mean : (!t, !both) -> !t
  %square = ingot.binary mul %d, %d : (!t, !t) -> !t
  %variance = ingot.reduce mean %square [1, 2] : (!t) -> !both
  %v = ingot.binary add %variance, %eps : (!both, !s) -> !both
  %root = ingot.unary sqrt %v : (!both) -> !both
  %r = ingot.binary div %d, %root : (!t, !both) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @keeps_a_mean_that_is_an_output(
//  CHECK-NEXT:   %[[MEAN:.+]] = ingot.reduce mean %arg0
//  CHECK-NEXT:   %[[R:.+]] = ingot.layer_norm %arg0
//  CHECK-NEXT:   return %[[R]], %[[MEAN]]
func.func @keeps_a_mean_that_is_an_output(%x: !t) -> (!t, !m) {
  %eps = ingot.constant dense<0.25> : !s
  %mean = ingot.reduce mean %x [2] : (!t) -> !m
  %d = ingot.binary sub %x, %mean : (!t, !m) -> !t
  %square = ingot.binary mul %d, %d : (!t, !t) -> !t
  %variance = ingot.reduce mean %square [2] : (!t) -> !m
  %v = ingot.binary add %variance, %eps : (!m, !s) -> !m
  %root = ingot.unary sqrt %v : (!m) -> !m
  %r = ingot.binary div %d, %root : (!t, !m) -> !t
  return %r, %mean : !t, !m
}

// CHECK-LABEL: func.func @misses_a_fourth_power(
//   CHECK-NOT:   ingot.layer_norm
//       CHECK:   return
func.func @misses_a_fourth_power(%x: !t) -> !t {
  %eps = ingot.constant dense<0.25> : !s
  %mean = ingot.reduce mean %x [2] : (!t) -> !m
  %d = ingot.binary sub %x, %mean : (!t, !m) -> !t
  %power = ingot.constant dense<4.0> : !s
  %square = ingot.binary pow %d, %power : (!t, !s) -> !t
  %variance = ingot.reduce mean %square [2] : (!t) -> !m
  %v = ingot.binary add %variance, %eps : (!m, !s) -> !m
  %root = ingot.unary sqrt %v : (!m) -> !m
  %r = ingot.binary div %d, %root : (!t, !m) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @misses_a_sum(
//   CHECK-NOT:   ingot.layer_norm
//       CHECK:   return
func.func @misses_a_sum(%x: !t) -> !t {
  %eps = ingot.constant dense<0.25> : !s
  %mean = ingot.reduce mean %x [2] : (!t) -> !m
  %d = ingot.binary sub %x, %mean : (!t, !m) -> !t
  %square = ingot.binary mul %d, %d : (!t, !t) -> !t
  %variance = ingot.reduce sum %square [2] : (!t) -> !m
  %v = ingot.binary add %variance, %eps : (!m, !s) -> !m
  %root = ingot.unary sqrt %v : (!m) -> !m
  %r = ingot.binary div %d, %root : (!t, !m) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @misses_different_axes(
//   CHECK-NOT:   ingot.layer_norm
//       CHECK:   return
func.func @misses_different_axes(%x: !t) -> !t {
  %eps = ingot.constant dense<0.25> : !s
  %mean = ingot.reduce mean %x [2] : (!t) -> !m
  %d = ingot.binary sub %x, %mean : (!t, !m) -> !t
  %square = ingot.binary mul %d, %d : (!t, !t) -> !t
  %variance = ingot.reduce mean %square [1] : (!t) -> !middle
  %v = ingot.binary add %variance, %eps : (!middle, !s) -> !middle
  %root = ingot.unary sqrt %v : (!middle) -> !middle
  %r = ingot.binary div %d, %root : (!t, !middle) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @misses_axes_with_a_gap(
//   CHECK-NOT:   ingot.layer_norm
//       CHECK:   return
func.func @misses_axes_with_a_gap(%x: !t) -> !t {
  %eps = ingot.constant dense<0.25> : !s
  %mean = ingot.reduce mean %x [0, 2] : (!t) -> !outer
  %d = ingot.binary sub %x, %mean : (!t, !outer) -> !t
  %square = ingot.binary mul %d, %d : (!t, !t) -> !t
  %variance = ingot.reduce mean %square [0, 2] : (!t) -> !outer
  %v = ingot.binary add %variance, %eps : (!outer, !s) -> !outer
  %root = ingot.unary sqrt %v : (!outer) -> !outer
  %r = ingot.binary div %d, %root : (!t, !outer) -> !t
  return %r : !t
}

// CHECK-LABEL: func.func @misses_the_mean_of_another_value(
//   CHECK-NOT:   ingot.layer_norm
//       CHECK:   return
func.func @misses_the_mean_of_another_value(%x: !t, %y: !t) -> !t {
  %eps = ingot.constant dense<0.25> : !s
  %mean = ingot.reduce mean %y [2] : (!t) -> !m
  %d = ingot.binary sub %x, %mean : (!t, !m) -> !t
  %square = ingot.binary mul %d, %d : (!t, !t) -> !t
  %variance = ingot.reduce mean %square [2] : (!t) -> !m
  %v = ingot.binary add %variance, %eps : (!m, !s) -> !m
  %root = ingot.unary sqrt %v : (!m) -> !m
  %r = ingot.binary div %d, %root : (!t, !m) -> !t
  return %r : !t
}

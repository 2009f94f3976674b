// Extents print in one canonical form, which reads back unchanged.
// RUN: ingot-opt %s --mlir-print-local-scope | ingot-opt --mlir-print-local-scope | FileCheck %s

func.func @extents() {
  // CHECK: <a * a - b * b>
  ingot.require <(a + b) * (a - b)>, ""
  // CHECK-NEXT: <-2 * n + 3>
  ingot.require <3 - n - n>, ""
  // CHECK-NEXT: <0>
  ingot.require <b * a - a * b>, ""
  // CHECK-NEXT: <2 * n + 1>
  ingot.require <floordiv(8 * n + 7, 4)>, ""
  // CHECK-NEXT: <floordiv(H + 1, 2)>
  ingot.require <floordiv(H + 1, 2)>, ""
  // CHECK-NEXT: <-4>
  ingot.require <floordiv(-7, 2)>, ""
  // CHECK-NEXT: <s>
  ingot.require <floordiv(768 * b * s, 768 * b)>, ""
  // CHECK-NEXT: <n>
  ingot.require <min(n, n + 1)>, ""
  // CHECK-NEXT: <n>
  ingot.require <max(n, 0)>, ""
  // CHECK-NEXT: <min({{512, n|n, 512}})>
  ingot.require <min(n, 512)>, ""
  // CHECK-NEXT: <n>
  ingot.require <broadcast(1, n)>, ""
  // CHECK-NEXT: <broadcast(a, b)>
  ingot.require <broadcast(b, a)>, ""
  // A name is a label, whatever it looks like.
  // CHECK-NEXT: <"past + 1">
  ingot.require <"past + 1">, ""
  // CHECK-NEXT: <"i0">
  ingot.require <"i0">, ""
  // CHECK-NEXT: <"min">
  ingot.require <"min">, ""
  // CHECK-NEXT: <plain>
  ingot.require <"plain">, ""
  return
}

// A new op stands for all the nodes that it replaces, since profiles list them.
// RUN: ingot-opt %s --ingot-rewrite --mlir-print-debuginfo --mlir-print-local-scope | FileCheck %s

!t = tensor<4x4xf32>

// CHECK: ingot.attention {{.*}} loc(fused["scores", "softmax", "context"])
func.func @attention(%q: !t, %k: !t, %v: !t) -> !t {
  %qk = ingot.matmul %q, %k : (!t, !t) -> !t loc("scores")
  %p = ingot.softmax %qk : (!t) -> !t loc("softmax")
  %r = ingot.matmul %p, %v : (!t, !t) -> !t loc("context")
  return %r : !t
}

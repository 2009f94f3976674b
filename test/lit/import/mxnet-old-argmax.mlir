// Before MXNet 0.9.5, an argmax over all elements had the axis -1, or none.

// RUN: split-file %s %t
// RUN: ingot compile %t/none-symbol.json --emit imported -o %t/none.mlir
// RUN: FileCheck %s < %t/none.mlir
// RUN: ingot compile %t/last-symbol.json --emit imported -o %t/last.mlir
// RUN: FileCheck %s < %t/last.mlir

// CHECK: ingot.argsort {{.*}}tensor<6xf32>
// CHECK: return {{.*}} : tensor<1xf32>

//--- none-symbol.json
{"nodes": [{"op": "null", "name": "x", "inputs": [], "attr": {"__shape__": "(2, 3)"}},
           {"op": "argmax", "name": "y", "inputs": [[0, 0]]}],
 "heads": [[1, 0]]}

//--- last-symbol.json
{"nodes": [{"op": "null", "name": "x", "inputs": [], "attr": {"__shape__": "(2, 3)"}},
           {"op": "argmax", "name": "y", "inputs": [[0, 0]], "param": {"axis": "-1"}}],
 "heads": [[1, 0]]}

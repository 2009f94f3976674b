// RUN: ingot-opt %s --split-input-file --ingot-form-groups --ingot-lower-to-kernels=cuda | FileCheck %s

!rows = tensor<4096x128xf32>

// A warp has a row, so there is no shared memory and no barrier.
//   CHECK-LABEL: gpu.func @kernel_0_layer_norm(
//     CHECK-NOT:   gpu.barrier
//         CHECK:   llvm.load {{.+}} -> vector<4xf32>
// CHECK-COUNT-10:  gpu.shuffle xor
//     CHECK-NOT:   gpu.barrier
//         CHECK:   llvm.store {{.+}} : vector<4xf32>
//         CHECK:   gpu.return
func.func @norm(%x: !rows {ingot.name = "x"}) -> (!rows {ingot.name = "y"}) {
  %y = ingot.layer_norm %x {epsilon = 1.0e-5} : (!rows) -> !rows
  return %y : !rows
}

// -----

// One long sum takes a block, whose warps meet in shared memory.
//   CHECK-LABEL: gpu.func @kernel_0_reduce(
// CHECK-COUNT-5:   gpu.shuffle xor
//         CHECK:   llvm.store {{.+}} !llvm.ptr<3>
//         CHECK:   gpu.barrier
// CHECK-COUNT-8:   llvm.load {{.+}} !llvm.ptr<3>
func.func @total(%x: tensor<65536xf32> {ingot.name = "x"}) -> (tensor<1xf32> {ingot.name = "y"}) {
  %y = ingot.reduce sum %x [0] : (tensor<65536xf32>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}

// -----

!heads = tensor<2x256x64xf32>

// Both products and the softmax lie in one loop over the keys, which stores nothing outside.
//   CHECK-LABEL: gpu.func @kernel_0_attention(
//         CHECK:   scf.for
//     CHECK-NOT:     llvm.store {{.+}} !llvm.ptr<1>
//         CHECK:     vector.fma
//     CHECK-NOT:     llvm.store {{.+}} !llvm.ptr<1>
//         CHECK:     gpu.shuffle xor
//         CHECK:     math.exp
//     CHECK-NOT:     llvm.store {{.+}} !llvm.ptr<1>
//         CHECK:     vector.fma
//         CHECK:   arith.divf
//         CHECK:   llvm.store {{.+}} !llvm.ptr<1>
//     CHECK-NOT: gpu.func @kernel_1
//         CHECK: llvm.func @ingot_run_0
func.func @attention(%q: !heads {ingot.name = "q"}, %k: tensor<2x64x256xf32> {ingot.name = "k"},
                     %v: !heads {ingot.name = "v"}) -> (!heads {ingot.name = "y"}) {
  %y = ingot.attention %q, %k, %v {scale = 0.125} : (!heads, tensor<2x64x256xf32>, !heads) -> !heads
  return %y : !heads
}

// -----

// CHECK-LABEL: gpu.func @kernel_0_map(
//       CHECK:   llvm.load {{.+}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
//       CHECK:   llvm.store {{.+}} {alignment = 16 : i64} : vector<4xf32>
// A view that starts between two vectors promises no more than its elements' alignment.
// CHECK-LABEL: gpu.func @kernel_1_map(
//       CHECK:   llvm.load {{.+}} {alignment = 4 : i64} : !llvm.ptr<1> -> vector<4xf32>
func.func @maps(%x: tensor<1024xf32> {ingot.name = "x"})
    -> (tensor<1024xf32> {ingot.name = "y"}, tensor<512xf32> {ingot.name = "z"}) {
  %y = ingot.unary neg %x : (tensor<1024xf32>) -> tensor<1024xf32>
  %part = ingot.slice %y from <1> by [1] : (tensor<1024xf32>) -> tensor<512xf32>
  %z = ingot.unary abs %part : (tensor<512xf32>) -> tensor<512xf32>
  return %y, %z : tensor<1024xf32>, tensor<512xf32>
}

// -----

// CHECK-LABEL: gpu.func @kernel_0_map(
//       CHECK:   llvm.store {{.+}} !llvm.ptr<3>
//       CHECK:   gpu.barrier
//       CHECK:   llvm.load {{.+}} !llvm.ptr<3>
func.func @transpose(%x: tensor<64x96xf32> {ingot.name = "x"}) -> (tensor<96x64xf32> {ingot.name = "y"}) {
  %y = ingot.transpose %x [1, 0] : (tensor<64x96xf32>) -> tensor<96x64xf32>
  return %y : tensor<96x64xf32>
}

// -----

// A long sort has no GPU kernel, so its tensors go to the host and back.
// CHECK-LABEL: llvm.func @ingot_run_0
// CHECK-COUNT-2: llvm.call @ingot_rt_cuda_download
//       CHECK:   llvm.call @ingot_rt_launch
//       CHECK:   llvm.call @ingot_rt_cuda_upload
func.func @sort(%x: tensor<9000xf32> {ingot.name = "x"}) -> (tensor<5xi64> {ingot.name = "y"}) {
  %y = ingot.argsort %x : (tensor<9000xf32>) -> tensor<5xi64>
  return %y : tensor<5xi64>
}

// RUN: ingot-opt %s --ingot-form-groups --ingot-lower-to-kernels | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: ingot-opt %s --ingot-form-groups --ingot-lower-to-kernels=features=+avx512f,+fma | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: ingot-opt %s --ingot-form-groups --ingot-lower-to-kernels=triple=aarch64-linux-gnu | FileCheck %s --check-prefixes=CHECK,NEON

// The loop over the depth carries the whole tile, and two equal layers share one kernel.

//      CHECK: llvm.func internal @kernel_0_packed_matmul(
//       AVX2:   :12 = scf.for {{.+}} -> (vector<8xf32>,
//     AVX512:   :24 = scf.for {{.+}} -> (vector<16xf32>,
//       NEON:   :24 = scf.for {{.+}} -> (vector<4xf32>,
//      CHECK:     vector.broadcast
//  AVX2-NEXT:     llvm.inline_asm "vfmadd231ps
//AVX512-NEXT:     llvm.inline_asm "vfmadd231ps
//  NEON-NEXT:     vector.fma
//  CHECK-NOT: llvm.func internal
func.func @main(%x: tensor<48x256xf32>, %w: tensor<16x256x16xf32>) -> tensor<48x256xf32> {
  %a = ingot.packed_matmul %x, %w {depth_rank = 1} : (tensor<48x256xf32>, tensor<16x256x16xf32>) -> tensor<48x256xf32>
  %b = ingot.packed_matmul %a, %w {depth_rank = 1} : (tensor<48x256xf32>, tensor<16x256x16xf32>) -> tensor<48x256xf32>
  return %b : tensor<48x256xf32>
}

// RUN: ingot compile %s --target cuda --emit kernels -o - | FileCheck %s --check-prefixes=CHECK,F32
// RUN: ingot compile %s --target cuda --precision f16 --emit kernels -o - | FileCheck %s --check-prefixes=CHECK,F16
// RUN: ingot compile %s --target cuda --emit ptx -o - | FileCheck %s --check-prefix=PTX --implicit-check-not=.extern --implicit-check-not=mma.sync
// RUN: ingot compile %s --target cuda --precision tf32 --emit ptx -o - | FileCheck %s --check-prefix=TF32
// RUN: ingot compile %s --target cuda --precision bf16 --gpu-arch sm_90 --emit ptx -o - | FileCheck %s --check-prefix=BF16

!matrix = tensor<2048x2048xf32>

//       CHECK: gpu.module @kernels
// Two tiles of each operand: 2 * 2 * 16 * 132 floats.
//         F32:   llvm.mlir.global internal @kernel_0_matmul_shared() {addr_space = 3 {{.+}} !llvm.array<33792 x i8>
// CHECK-LABEL:   gpu.func @kernel_0_matmul(
//  CHECK-SAME:       known_block_size = array<i32: 256, 1, 1>
// The first tiles go to shared memory by wide loads.
//       CHECK:     llvm.load {{.+}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
//       CHECK:     llvm.store {{.+}} !llvm.ptr<3>
//       CHECK:     gpu.barrier
//       CHECK:     scf.for
// The next tiles are fetched before these are multiplied, and stored after.
//       CHECK:       scf.if
//       CHECK:         llvm.load {{.+}} !llvm.ptr<1> -> vector<4xf32>
//         F32:       llvm.load {{.+}} !llvm.ptr<3> -> vector<4xf32>
// F32-COUNT-16:      vector.fma
//         F16:       nvvm.ldmatrix
// F16-COUNT-32:      nvvm.mma.sync {{.+}} shape = #nvvm.shape<m = 16, n = 8, k = 16>
//   CHECK-NOT:       gpu.barrier
//       CHECK:       scf.if
//       CHECK:         llvm.store {{.+}} !llvm.ptr<3>
//       CHECK:       gpu.barrier
//  CHECK-NEXT:       scf.yield
// The epilogue runs on the sums in their registers.
//       CHECK:     math.tanh
//       CHECK:     llvm.store {{.+}} !llvm.ptr<1>
//   CHECK-NOT:   gpu.func
//       CHECK: llvm.call @ingot_rt_cuda_launch

//      PTX: .version 7.8
// PTX-NEXT: .target sm_80
//      PTX: .entry kernel_0_matmul
//      PTX: ld.global.nc.v{{4.b32|2.b64}}
//      PTX: fma.rn.f32
//      PTX: st.global.v{{4.b32|2.b64}}

// TF32: cvt.rna.tf32.f32
// TF32: mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32

// BF16: .target sm_90
// BF16: ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16
// BF16: mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
func.func @main(%a: !matrix {ingot.name = "a"}, %b: !matrix {ingot.name = "b"})
    -> (!matrix {ingot.name = "y"}) {
  %p = ingot.matmul %a, %b : (!matrix, !matrix) -> !matrix
  %y = ingot.unary tanh %p : (!matrix) -> !matrix
  return %y : !matrix
}

// A state is copied only where a write could disturb a read.
// RUN: ingot-opt %s --ingot-form-groups --ingot-lower-to-kernels \
// RUN:   | FileCheck %s --implicit-check-not='{{call @ingot_rt_(read|copy|spare|write|append)_state|memcpy}}'

!t = tensor<4xf32>
!cache = tensor<?xf32, #ingot.extents<past>>
!roomy = tensor<?xf32, #ingot.extents<room>>
!all = tensor<?xf32, #ingot.extents<past + 4>>

ingot.global mutable @h : !t
ingot.global mutable @cache : !cache

// CHECK-LABEL: llvm.func @ingot_run_0
//       CHECK:   call @ingot_rt_read_state
//       CHECK:   call @ingot_rt_spare_state
//       CHECK:   call @ingot_rt_launch
//       CHECK:   call @ingot_rt_write_state
func.func @is_computed_into_its_second_buffer(%x: !t) {
  %old = ingot.parameter mutable @h : !t
  %new = ingot.binary add %old, %x : (!t, !t) -> !t
  ingot.set_parameter @h, %new : !t
  return
}

// CHECK-LABEL: llvm.func @ingot_run_1
//       CHECK:   call @ingot_rt_write_state
//       CHECK:   call @ingot_rt_copy_state
//       CHECK:   call @ingot_rt_write_state
func.func @is_copied_between_two_writes(%x: !t, %y: !t) -> !t {
  ingot.set_parameter @h, %x : !t
  %first = ingot.parameter mutable @h : !t
  ingot.set_parameter @h, %y : !t
  %z = ingot.binary add %first, %y : (!t, !t) -> !t
  return %z : !t
}

// CHECK-LABEL: llvm.func @ingot_run_2
//       CHECK:   call @ingot_rt_append_state
//       CHECK:   call @ingot_rt_launch
func.func @grows_in_place(%x: !t) -> !all attributes {ingot.states = [[@cache, !cache]]} {
  %memory = ingot.append @cache, %x along 0 at <past> : (!t) -> !roomy
  %all = ingot.slice %memory from <0> by [1] : (!roomy) -> !all
  %y = ingot.binary add %all, %all : (!all, !all) -> !all
  return %y : !all
}

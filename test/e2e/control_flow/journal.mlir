// Each round of a loop appends one state to another and then changes it. A branch may double it.
!column = tensor<2x1xf32>
!journal = tensor<2x?xf32, #ingot.extents<2, past>>
!roomy = tensor<2x?xf32, #ingot.extents<2, room>>

ingot.global mutable @journal {ingot.public_name = "journal"} : !journal
ingot.global mutable @last {ingot.public_name = "last"} : !column

func.func @main(%x: !column {ingot.name = "x"},
                %rounds: tensor<?xf32, #ingot.extents<n>> {ingot.name = "rounds"},
                %doubles: tensor<i1> {ingot.name = "doubles"},
                %pick: tensor<1x1xi64> {ingot.name = "pick"})
    -> (!journal {ingot.name = "before"}, !column {ingot.name = "between"},
        tensor<1x1xf32> {ingot.name = "picked"})
    attributes {ingot.states = [[@journal, !journal]], ingot.fresh = {past = #ingot.extent<0>}} {
  %before = ingot.parameter mutable @journal : !journal
  %true = ingot.constant dense<true> : tensor<i1>
  ingot.while %true () limit <n> round "i" : (tensor<i1>) -> () {
    %last = ingot.parameter mutable @last : !column
    %next = ingot.binary add %last, %x : (!column, !column) -> !column
    ingot.set_parameter @last, %next : !column
    %memory = ingot.append @journal, %last along 1 at <past + i> : (!column) -> !roomy
    ingot.yield %true : tensor<i1>
  }
  %between = ingot.parameter mutable @last : !column
  ingot.if %doubles : (tensor<i1>) -> () {
    %twice = ingot.binary add %between, %between : (!column, !column) -> !column
    ingot.set_parameter @last, %twice : !column
    ingot.yield
  } else {
    ingot.yield
  }
  %after = ingot.parameter mutable @last : !column
  %picked = ingot.gather %after[%pick] [-1, 1] : (!column, tensor<1x1xi64>) -> tensor<1x1xf32>
  return %before, %between, %picked : !journal, !column, tensor<1x1xf32>
}

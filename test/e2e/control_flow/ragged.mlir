// Stacks 0, 1, ... up to each of `lengths`, which works only if they are all equal.
!lengths = tensor<?xi64, #ingot.extents<n>>
!row = tensor<?xi64, #ingot.extents<length>>
!rows = tensor<?x?xi64, #ingot.extents<n, width>>

func.func @main(%lengths: !lengths {ingot.name = "lengths"}) -> (!rows {ingot.name = "rows"}) {
  %always = ingot.constant dense<true> : tensor<i1>
  %rows = ingot.while %always () limit <n> round "step" : (tensor<i1>) -> !rows {
    %one = ingot.slice %lengths from <step> by [1] : (!lengths) -> tensor<1xi64>
    %length = ingot.reshape %one : (tensor<1xi64>) -> tensor<i64>
    ingot.bind_dimension "length" = %length : tensor<i64>
    %row = ingot.iota : () -> !row
    ingot.yield %always, %row : tensor<i1>, !row
  }
  return %rows : !rows
}

// Adds the rows of `x` up, until the first column's total reaches `enough`. Stacks the totals, and
// the number of each round.
!x = tensor<?x?xf32, #ingot.extents<n, m>>
!row = tensor<1x?xf32, #ingot.extents<1, m>>
!totals = tensor<?x1x?xf32, #ingot.extents<rounds, 1, m>>
!numbers = tensor<?xi64, #ingot.extents<rounds>>
!one = tensor<1x1xf32>

func.func @main(%x: !x {ingot.name = "x"}, %enough: tensor<f32> {ingot.name = "enough"},
                %start: tensor<i1> {ingot.name = "start"})
    -> (!row {ingot.name = "last"}, !totals {ingot.name = "totals"},
        !numbers {ingot.name = "numbers"}) {
  %zero = ingot.constant dense<0.0> : !one
  %zeros = ingot.broadcast %zero : (!one) -> !row
  %done:3 = ingot.while %start (%zeros) limit <n> round "step"
      : (tensor<i1>, !row) -> (!row, !totals, !numbers) {
  ^bb0(%total: !row):
    %row = ingot.slice %x from <step, 0> by [1, 1] : (!x) -> !row
    %next = ingot.binary add %total, %row : (!row, !row) -> !row
    %corner = ingot.slice %next from <0, 0> by [1, 1] : (!row) -> !one
    %first = ingot.reshape %corner : (!one) -> tensor<f32>
    %more = ingot.compare lt %first, %enough : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %number = ingot.extents <step> : () -> tensor<i64>
    ingot.yield %more, %next, %next, %number : tensor<i1>, !row, !row, tensor<i64>
  }
  return %done#0, %done#1, %done#2 : !row, !totals, !numbers
}

// Appends `rounds` rows to `start`, each the largest of every column so far plus 1, and adds each
// new row to a total that lasts between calls.
!start = tensor<?x3xf32, #ingot.extents<n, 3>>
!rows = tensor<?x3xf32, #ingot.extents<k, 3>>
!longer = tensor<?x3xf32, #ingot.extents<k + 1, 3>>
!result = tensor<?x3xf32, #ingot.extents<length, 3>>
!row = tensor<1x3xf32>
!int = tensor<i64>

ingot.global mutable @total : !row

func.func @main(%start: !start {ingot.name = "start"}, %rounds: !int {ingot.name = "rounds"})
    -> (!result {ingot.name = "rows"}, !row {ingot.name = "total"}) {
  %zero = ingot.constant dense<0> : tensor<i64>
  %one = ingot.constant dense<1> : tensor<i64>
  %ones = ingot.constant dense<1.0> : tensor<1x1xf32>
  %any = ingot.compare lt %zero, %rounds : (!int, !int) -> tensor<i1>
  %done:2 = ingot.while %any (%zero, %start) : (tensor<i1>, !int, !start) -> (!int, !result) {
  ^bb0(%round: !int, %rows: !rows):
    %largest = ingot.reduce max %rows [0] : (!rows) -> !row
    %row = ingot.binary add %largest, %ones : (!row, tensor<1x1xf32>) -> !row
    %longer = ingot.concat %rows, %row along 0 : (!rows, !row) -> !longer

    %before = ingot.parameter mutable @total : !row
    %after = ingot.binary add %before, %row : (!row, !row) -> !row
    ingot.set_parameter @total, %after : !row

    %next = ingot.binary add %round, %one : (!int, !int) -> !int
    %more = ingot.compare lt %next, %rounds : (!int, !int) -> tensor<i1>
    ingot.yield %more, %next, %longer : tensor<i1>, !int, !longer
  }
  %total = ingot.parameter mutable @total : !row
  return %done#1, %total : !result, !row
}

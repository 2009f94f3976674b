// Each round, `a` and `b` change places untouched, (p, q) becomes (q, p + q), and `square` is
// transposed, which cannot be done in place.
!a = tensor<?xf32, #ingot.extents<m>>
!b = tensor<?xf32, #ingot.extents<n>>
!first = tensor<?xf32, #ingot.extents<j>>
!second = tensor<?xf32, #ingot.extents<k>>
!a_out = tensor<?xf32, #ingot.extents<a_length>>
!b_out = tensor<?xf32, #ingot.extents<b_length>>
!row = tensor<21xi64>
!square = tensor<9x9xf32>
!int = tensor<i64>

func.func @main(%a: !a {ingot.name = "a"}, %b: !b {ingot.name = "b"}, %p: !row {ingot.name = "p"},
                %square: !square {ingot.name = "square"}, %rounds: !int {ingot.name = "rounds"})
    -> (!a_out {ingot.name = "a_out"}, !b_out {ingot.name = "b_out"}, !row {ingot.name = "p_out"},
        !square {ingot.name = "square_out"}) {
  %zero = ingot.constant dense<0> : tensor<i64>
  %one = ingot.constant dense<1> : tensor<i64>
  %any = ingot.compare gt %rounds, %zero : (!int, !int) -> tensor<i1>
  %done:6 = ingot.while %any (%rounds, %a, %b, %p, %p, %square)
      : (tensor<i1>, !int, !a, !b, !row, !row, !square)
      -> (!int, !a_out, !b_out, !row, !row, !square) {
  ^bb0(%left: !int, %first: !first, %second: !second, %older: !row, %newer: !row, %s: !square):
    %sum = ingot.binary add %older, %newer : (!row, !row) -> !row
    %turned = ingot.transpose %s [1, 0] : (!square) -> !square
    %next = ingot.binary sub %left, %one : (!int, !int) -> !int
    %more = ingot.compare gt %next, %zero : (!int, !int) -> tensor<i1>
    ingot.yield %more, %next, %second, %first, %newer, %sum, %turned
        : tensor<i1>, !int, !second, !first, !row, !row, !square
  }
  return %done#1, %done#2, %done#3, %done#5 : !a_out, !b_out, !row, !square
}

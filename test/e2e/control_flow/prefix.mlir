// The first `count` elements of `x`, each times its position. `x` must have an even length.
!x = tensor<?xi64, #ingot.extents<n>>
!prefix = tensor<?xi64, #ingot.extents<count>>

func.func @main(%x: !x {ingot.name = "x"}, %count: tensor<i64> {ingot.name = "count"})
    -> (!prefix {ingot.name = "weighted"}) {
  ingot.require <n - 2 * floordiv(n, 2)>, "the length must be even"
  ingot.bind_dimension "count" = %count : tensor<i64>
  ingot.require <max(count - n, 0)>, "the prefix must lie inside x"
  %prefix = ingot.slice %x from <0> by [1] : (!x) -> !prefix
  %positions = ingot.iota : () -> !prefix
  %weighted = ingot.binary mul %prefix, %positions : (!prefix, !prefix) -> !prefix
  return %weighted : !prefix
}

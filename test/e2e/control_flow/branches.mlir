// Either `x` and its negation joined, or `x` itself. Only the first branch counts its calls.
!x = tensor<?xf32, #ingot.extents<n>>
!joined = tensor<?xf32, #ingot.extents<2 * n>>
!chosen = tensor<?xf32, #ingot.extents<length>>
!int = tensor<i64>

ingot.global mutable @count : !int

func.func @main(%x: !x {ingot.name = "x"}, %join: tensor<i1> {ingot.name = "join"})
    -> (!chosen {ingot.name = "chosen"}, !chosen {ingot.name = "relu"}, !int {ingot.name = "count"}) {
  %chosen = ingot.if %join : (tensor<i1>) -> !chosen {
    %one = ingot.constant dense<1> : tensor<i64>
    %before = ingot.parameter mutable @count : !int
    %after = ingot.binary add %before, %one : (!int, !int) -> !int
    ingot.set_parameter @count, %after : !int
    %negated = ingot.unary neg %x : (!x) -> !x
    %joined = ingot.concat %x, %negated along 0 : (!x, !x) -> !joined
    ingot.yield %joined : !joined
  } else {
    ingot.yield %x : !x
  }
  %relu = ingot.unary relu %chosen : (!chosen) -> !chosen
  %count = ingot.parameter mutable @count : !int
  return %chosen, %relu, %count : !chosen, !chosen, !int
}

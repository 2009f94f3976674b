// A delay line. Every read of a parameter comes before a write to it, and every use after.
!row = tensor<19xf32>

ingot.global mutable @last : !row
ingot.global mutable @earlier : !row

func.func @main(%x: !row {ingot.name = "x"})
    -> (!row {ingot.name = "earlier"}, !row {ingot.name = "change"}, !row {ingot.name = "now"}) {
  %last = ingot.parameter mutable @last : !row
  %earlier = ingot.parameter mutable @earlier : !row
  ingot.set_parameter @last, %x : !row
  ingot.set_parameter @earlier, %last : !row
  %now = ingot.parameter mutable @last : !row
  %change = ingot.binary sub %now, %last : (!row, !row) -> !row
  return %earlier, %change, %now : !row, !row, !row
}

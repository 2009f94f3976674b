// The odd numbers on Collatz's way from `start` to 1: a loop that halves, inside a branch, inside
// a loop.
!one = tensor<1xi64>
!bool = tensor<i1>
!list = tensor<?xi64, #ingot.extents<k>>
!longer = tensor<?xi64, #ingot.extents<k + 1>>
!either = tensor<?xi64, #ingot.extents<next_k>>
!result = tensor<?xi64, #ingot.extents<length>>

func.func @main(%start: !one {ingot.name = "start"}, %head: tensor<2xi64> {ingot.name = "head"})
    -> (!result {ingot.name = "odd"}) {
  %c1 = ingot.constant dense<1> : tensor<1xi64>
  %c2 = ingot.constant dense<2> : tensor<1xi64>
  %c3 = ingot.constant dense<3> : tensor<1xi64>
  %true = ingot.constant dense<true> : tensor<i1>
  %done:2 = ingot.while %true (%start, %head) : (!bool, !one, tensor<2xi64>) -> (!one, !result) {
  ^bb0(%n: !one, %list: !list):
    %bit = ingot.binary and %n, %c1 : (!one, !one) -> !one
    %odd1 = ingot.compare eq %bit, %c1 : (!one, !one) -> tensor<1xi1>
    %odd = ingot.reshape %odd1 : (tensor<1xi1>) -> !bool
    %step:2 = ingot.if %odd : (!bool) -> (!one, !either) {
      %longer = ingot.concat %list, %n along 0 : (!list, !one) -> !longer
      %tripled = ingot.binary mul %n, %c3 : (!one, !one) -> !one
      %next = ingot.binary add %tripled, %c1 : (!one, !one) -> !one
      ingot.yield %next, %longer : !one, !longer
    } else {
      %halved = ingot.while %true (%n) : (!bool, !one) -> !one {
      ^bb0(%m: !one):
        %half = ingot.binary div %m, %c2 : (!one, !one) -> !one
        %low = ingot.binary and %half, %c1 : (!one, !one) -> !one
        %even1 = ingot.compare ne %low, %c1 : (!one, !one) -> tensor<1xi1>
        %even = ingot.reshape %even1 : (tensor<1xi1>) -> !bool
        ingot.yield %even, %half : !bool, !one
      }
      ingot.yield %halved, %list : !one, !list
    }
    %more1 = ingot.compare ne %step#0, %c1 : (!one, !one) -> tensor<1xi1>
    %more = ingot.reshape %more1 : (tensor<1xi1>) -> !bool
    ingot.yield %more, %step#0, %step#1 : !bool, !one, !either
  }
  return %done#1 : !result
}

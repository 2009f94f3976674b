// The build examples' model, which says whether a point lies to the right, to the left or above.
// It is text so that you can read it. An ONNX, Paddle or MXNet file takes its place in the same way.
!points = tensor<?x2xf32, #ingot.extents<batch, 2>>
!scores = tensor<?x3xf32, #ingot.extents<batch, 3>>

func.func @main(%points: !points {ingot.name = "points"}) -> (!scores {ingot.name = "scores"}) {
  %weights = ingot.constant dense<[[2.0, -2.0, 0.0], [0.0, 0.0, 2.0]]> : tensor<2x3xf32>
  %bias = ingot.constant dense<[[0.0, 0.0, -1.0]]> : tensor<1x3xf32>
  %product = ingot.matmul %points, %weights : (!points, tensor<2x3xf32>) -> !scores
  %logits = ingot.binary add %product, %bias : (!scores, tensor<1x3xf32>) -> !scores
  %kept = ingot.dropout %logits : (!scores) -> !scores
  %scores = ingot.softmax %kept : (!scores) -> !scores
  return %scores : !scores
}

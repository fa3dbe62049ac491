// A linear layer whose weight is the tensor "layer.weight" of an archive.
ml_program.global private @layer.weight(#ml_program.extern : tensor<20x30xf32>) : tensor<20x30xf32>

func.func @linear(%x: tensor<4x30xf32>, %bias: tensor<4x20xf32>) -> tensor<4x20xf32> {
  %w = ml_program.global_load_const @layer.weight : tensor<20x30xf32>
  %empty = tensor.empty() : tensor<30x20xf32>
  %t = linalg.transpose ins(%w : tensor<20x30xf32>) outs(%empty : tensor<30x20xf32>) permutation = [1, 0]
  %y = linalg.matmul ins(%x, %t : tensor<4x30xf32>, tensor<30x20xf32>) outs(%bias : tensor<4x20xf32>) -> tensor<4x20xf32>
  return %y : tensor<4x20xf32>
}

// With no archive mounted, the weight has no data, so its transpose stays.
// CHECK: linalg.transpose

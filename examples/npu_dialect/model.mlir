func.func @main() -> tensor<3x2xi8> {
  %w = "npu.weights"() {data = dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi8>} : () -> tensor<2x3xi8>
  %t = "npu.swap_axes"(%w) : (tensor<2x3xi8>) -> tensor<3x2xi8>
  %y = "npu.upload"(%t) : (tensor<3x2xi8>) -> tensor<3x2xi8>
  return %y : tensor<3x2xi8>
}

ml_program.global private @weight(#ml_program.extern : tensor<2x3xi32>) : tensor<2x3xi32>
func.func private @scale(tensor<3x2xi32>) -> tensor<3x2xi32>

// CHECK-LABEL: func.func @main
// CHECK-NEXT:  arith.constant dense<{{\[}}[10, 40], [20, 50], [30, 60]]>
// CHECK-NEXT:  return
func.func @main() -> tensor<3x2xi32> {
  %w = ml_program.global_load_const @weight : tensor<2x3xi32>
  %e = tensor.empty() : tensor<3x2xi32>
  %t = linalg.transpose ins(%w : tensor<2x3xi32>) outs(%e : tensor<3x2xi32>) permutation = [1, 0]
  %s = func.call @scale(%t) : (tensor<3x2xi32>) -> tensor<3x2xi32>
  return %s : tensor<3x2xi32>
}

// A linear layer as front ends export it: the weight is transposed again on every call.
func.func @linear(%x: tensor<1x3xf32>, %bias: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %w = arith.constant dense_resource<weight> : tensor<2x3xf32>
  %e = tensor.empty() : tensor<3x2xf32>
  %t = linalg.transpose ins(%w : tensor<2x3xf32>) outs(%e : tensor<3x2xf32>) permutation = [1, 0]
  %y = linalg.matmul ins(%x, %t : tensor<1x3xf32>, tensor<3x2xf32>) outs(%bias : tensor<1x2xf32>) -> tensor<1x2xf32>
  return %y : tensor<1x2xf32>
}

// CHECK:      %[[W:.*]] = arith.constant dense<{{\[}}[1.0{{.*}}, 4.0{{.*}}], [2.0{{.*}}, 5.0{{.*}}], [3.0{{.*}}, 6.0{{.*}}]]>
// CHECK-NEXT: linalg.matmul ins(%{{.*}}, %[[W]] :
// CHECK-NOT:  weight

{-#
  dialect_resources: {
    builtin: {
      weight: "0x040000000000803F0000004000004040000080400000A0400000C040"
    }
  }
#-}

// prefold model.mlir --routines routines.toml --run-on both
func.func private @pack_weights(tensor<64x256xi8>, i32, i32) -> tensor<2x64x32x4xi8>
func.func private @dsp_matmul(tensor<1x256xi8>, tensor<2x64x32x4xi8>) -> tensor<1x64xi32>

func.func @main(%x: tensor<1x256xi8>) -> tensor<1x64xi32> {
  // A formula, 7 * row + column, stands in for a resource to keep this file short.
  %weights = tensor.generate {
  ^bb0(%row: index, %column: index):
    %sum = affine.apply affine_map<(row, column) -> (7 * row + column)>(%row, %column)
    %weight = arith.index_cast %sum : index to i8
    tensor.yield %weight : i8
  } : tensor<64x256xi8>
  %rows = arith.constant 64 : i32
  %columns = arith.constant 256 : i32
  %packed = func.call @pack_weights(%weights, %rows, %columns) : (tensor<64x256xi8>, i32, i32) -> tensor<2x64x32x4xi8>
  %y = func.call @dsp_matmul(%x, %packed) : (tensor<1x256xi8>, tensor<2x64x32x4xi8>) -> tensor<1x64xi32>
  return %y : tensor<1x64xi32>
}

// Nothing but the trees changes: no canonicalisation, and no clean-up of what was dead before.

// CHECK:      module @model attributes {npu.target = "v2"}
module @model attributes {npu.target = "v2"} {
  // CHECK-NEXT: func.func @main
  func.func @main(%x: i32, %m: memref<2xi32>) -> (i32, tensor<2xi32, "sparse">) {
    // CHECK-NEXT: arith.constant 5 : i64
    %unused = arith.constant 5 : i64
    // CHECK-NEXT: %[[ZERO:.*]] = arith.constant {npu.note} 0 : i32
    %zero = arith.constant {npu.note} 0 : i32
    // CHECK-NEXT: arith.maxui %arg0, %[[ZERO]]
    %sum = arith.maxui %x, %zero : i32
    // CHECK-NEXT: linalg.fill ins(%[[ZERO]] : i32) outs(%arg1 : memref<2xi32>)
    linalg.fill ins(%zero : i32) outs(%m : memref<2xi32>)
    // CHECK-NEXT: tensor.splat %[[ZERO]] : tensor<2xi32, "sparse">
    %encoded = tensor.splat %zero : tensor<2xi32, "sparse">
    return %sum, %encoded : i32, tensor<2xi32, "sparse">
  }
}

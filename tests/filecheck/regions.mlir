// Trees fold inside regions, from values that those capture, and the constant stays where the tree was.

// CHECK-LABEL: func.func @nested
// CHECK-NOT:   arith.constant dense
// CHECK:       scf.for
// CHECK-NEXT:    scf.if
// CHECK-NEXT:      %[[PADDED:.*]] = arith.constant dense<[9, 2, 3]>
// CHECK-NEXT:      scf.yield %[[PADDED]]
func.func @nested(%n: index, %go: i1, %x: tensor<3xi32>) -> tensor<3xi32> {
  %c1 = arith.constant 1 : index
  %nine = arith.constant 9 : i32
  %w = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %r = scf.for %i = %c1 to %n step %c1 iter_args(%a = %x) -> tensor<3xi32> {
    %s = tensor.extract_slice %w[%c1] [2] [1] : tensor<3xi32> to tensor<2xi32>
    %b = scf.if %go -> tensor<3xi32> {
      %p = tensor.pad %s low[1] high[0] {
      ^bb0(%j: index):
        tensor.yield %nine : i32
      } : tensor<2xi32> to tensor<3xi32>
      scf.yield %p : tensor<3xi32>
    } else {
      scf.yield %a : tensor<3xi32>
    }
    scf.yield %b : tensor<3xi32>
  }
  return %r : tensor<3xi32>
}

// CHECK-LABEL: func.func @run_time_offset
// CHECK:       tensor.extract_slice %{{.*}}[%arg0]
func.func @run_time_offset(%i: index) -> tensor<2xi32> {
  %w = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %s = tensor.extract_slice %w[%i] [2] [1] : tensor<3xi32> to tensor<2xi32>
  return %s : tensor<2xi32>
}

// CHECK-LABEL: func.func @run_time_capture
// CHECK:       tensor.pad
func.func @run_time_capture(%x: i32) -> tensor<4xi32> {
  %w = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %p = tensor.pad %w low[1] high[0] {
  ^bb0(%j: index):
    tensor.yield %x : i32
  } : tensor<3xi32> to tensor<4xi32>
  return %p : tensor<4xi32>
}

// CHECK-LABEL: func.func @constant_inside_the_region
// CHECK-NEXT:  arith.constant dense<[7, 1, 2, 3]>
// CHECK-NEXT:  return
func.func @constant_inside_the_region() -> tensor<4xi32> {
  %w = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %p = tensor.pad %w low[1] high[0] {
  ^bb0(%j: index):
    %seven = arith.constant 7 : i32
    tensor.yield %seven : i32
  } : tensor<3xi32> to tensor<4xi32>
  return %p : tensor<4xi32>
}

// RUN: mlir-opt %s --buffer-results-to-out-params=hoist-static-allocs

func.func @f(%arg0: memref<f32>) -> memref<f32> {
  return %arg0 : memref<f32>
}

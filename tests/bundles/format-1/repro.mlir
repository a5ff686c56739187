func.func @f(%arg0: memref<f32>) -> memref<f32> {
  return %arg0 : memref<f32>
}

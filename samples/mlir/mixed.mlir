// One of everything that the parser and the edits must deal with. It is valid, and crashes nothing by design.
#map = affine_map<(d0, d1) -> (d0, d1)>
#row = affine_map<(d0, d1) -> (d1)>
!buffer = memref<4x8xf32>
module attributes {demo.owner = "a } tricky // string {"} {
  memref.global "private" constant @table : memref<4xf32> = dense<[1.0, 2.0, 3.0, 4.0]>
  func.func private @external(f32) -> f32
  func.func private @twice(%x: f32, %unused: i32) -> (f32, i32) {
    %0 = arith.addf %x, %x : f32 loc("model.py":3:4)
    return %0, %unused : f32, i32
  }
  func.func @loops(%in: !buffer, %n: index,
                   %flag: i1 {demo.mark}) -> f32 {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f32
    %one = arith.constant 1 : i32
    %table = memref.get_global @table : memref<4xf32>
    %out = memref.alloc() {alignment = 64 : i64} : !buffer
    affine.for %i = 0 to 4 {
      affine.for %j = 0 to 8 {
        %v = affine.load %in[%i, %j] : !buffer
        %t = affine.load %table[%i] : memref<4xf32>
        %p = arith.mulf %v, %t : f32
        affine.store %p, %out[%i, %j] : !buffer
      }
    }
    %sum:2 = scf.for %i = %c0 to %n step %c1 iter_args(%a = %zero, %k = %one) -> (f32, i32) {
      %v = memref.load %out[%c0, %i] : !buffer
      %r:2 = func.call @twice(%v, %k) : (f32, i32) -> (f32, i32)
      %s = scf.if %flag -> (f32) {
        %e = func.call @external(%r#0) : (f32) -> f32
        scf.yield %e : f32
      } else {
        %e = arith.subf %a, %r#0 : f32
        scf.yield %e : f32
      }
      scf.yield %s, %r#1 : f32, i32
    }
    %last = scf.while (%w = %sum#0) : (f32) -> f32 {
      %go = arith.cmpf olt, %w, %zero : f32
      scf.condition(%go) %w : f32
    } do {
    ^bb0(%w: f32):
      %next = arith.negf %w : f32
      scf.yield %next : f32
    }
    %vector = vector.transfer_read %out[%c0, %c0], %zero : !buffer, vector<2x4xf32>
    %lane = vector.extract %vector[1, 2] : f32 from vector<2x4xf32>
    %total = arith.addf %lane, %last : f32
    memref.dealloc %out : !buffer
    return %total : f32
  }
  func.func @tensors(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
    %bias = arith.constant dense_resource<bias> : tensor<8xf32>
    %init = tensor.empty() : tensor<4x8xf32>
    %y = linalg.generic {
        indexing_maps = [#map, #row, #map],
        iterator_types = ["parallel", "parallel"]}
        ins(%x, %bias : tensor<4x8xf32>, tensor<8xf32>)
        outs(%init : tensor<4x8xf32>) {
    ^bb0(%a: f32, %b: f32, %o: f32):
      %s = arith.addf %a, %b : f32
      linalg.yield %s : f32
    } -> tensor<4x8xf32>
    return %y : tensor<4x8xf32>
  }
  func.func @branches(%n: i32, %c: i1) -> i32 {
    %one = arith.constant 1 : i32
    cf.br ^head(%one : i32)
  ^head(%i: i32):  // the loop
    %more = arith.cmpi slt, %i, %n : i32
    cf.cond_br %more, ^body, ^done(%i : i32)
  ^body:
    %next = arith.addi %i, %one : i32
    cf.cond_br %c, ^head(%next : i32), ^other
  ^other:
    %square = arith.muli %next, %next : i32
    cf.br ^done(%square : i32)
  ^done(%r: i32):
    return %r : i32
  }
}

{-#
  dialect_resources: {
    builtin: {
      bias: "0x040000000000803F0000803F0000803F0000803F0000803F0000803F0000803F0000803F"
    }
  }
#-}

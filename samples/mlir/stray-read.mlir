#t = #arith.fastmath<none>
"builtin.module"() ({
  "func.func"() <{function_type = () -> (), sym_name = "outside", sym_visibility = "private"}> ({
  }) : () -> ()
  "func.func"() <{function_type = (f32) -> (), sym_name = "f0"}> ({
  ^bb0(%arg0: f32):
    %0 = "arith.addf"(%arg0, %arg0) <{fastmath = #t}> : (f32, f32) -> f32
    %1 = "arith.addf"(%0, %0) <{fastmath = #t}> : (f32, f32) -> f32
    %2 = "arith.mulf"(%1, %1) <{fastmath = #t}> : (f32, f32) -> f32
    %3 = "arith.subf"(%2, %1) <{fastmath = #t}> : (f32, f32) -> f32
    %4 = "arith.addf"(%3, %1) <{fastmath = #t}> : (f32, f32) -> f32
    %5 = "arith.addf"(%4, %3) <{fastmath = #t}> : (f32, f32) -> f32
    %6 = "arith.mulf"(%5, %4) <{fastmath = #t}> : (f32, f32) -> f32
    %7 = "arith.mulf"(%6, %4) <{fastmath = #t}> : (f32, f32) -> f32
    %8 = "arith.subf"(%7, %2) <{fastmath = #t}> : (f32, f32) -> f32
    %9 = "arith.subf"(%8, %7) <{fastmath = #t}> : (f32, f32) -> f32
    %10 = "arith.addf"(%9, %3) <{fastmath = #t}> : (f32, f32) -> f32
    %11 = "arith.addf"(%10, %7) <{fastmath = #t}> : (f32, f32) -> f32
    %12 = "arith.addf"(%11, %4) <{fastmath = #t}> : (f32, f32) -> f32
    %13 = "arith.subf"(%12, %7) <{fastmath = #t}> : (f32, f32) -> f32
    %14 = "arith.subf"(%13, %2) <{fastmath = #t}> : (f32, f32) -> f32
    %15 = "arith.subf"(%14, %7) <{fastmath = #t}> : (f32, f32) -> f32
    %16 = "arith.mulf"(%15, %6) <{fastmath = #t}> : (f32, f32) -> f32
    %17 = "arith.mulf"(%16, %10) <{fastmath = #t}> : (f32, f32) -> f32
    %18 = "arith.subf"(%17, %11) <{fastmath = #t}> : (f32, f32) -> f32
    %19 = "arith.mulf"(%18, %9) <{fastmath = #t}> : (f32, f32) -> f32
    %20 = "arith.subf"(%19, %12) <{fastmath = #t}> : (f32, f32) -> f32
    %21 = "arith.mulf"(%20, %8) <{fastmath = #t}> : (f32, f32) -> f32
    %22 = "arith.addf"(%21, %19) <{fastmath = #t}> : (f32, f32) -> f32
    %23 = "arith.subf"(%22, %21) <{fastmath = #t}> : (f32, f32) -> f32
    %24 = "arith.addf"(%23, %7) <{fastmath = #t}> : (f32, f32) -> f32
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

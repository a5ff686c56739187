"""shapes [PATTERN]: whether reducer's own time is linear in the input, whichever way that grows."""

import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import onnx

from . import pinned
from .measuring import SHRINK, measure, print_table

SIZES = (2_000, 8_000)
LIMIT_SECONDS = 300
CRASH = "%w = arith.constant dense_resource<w> : tensor<8xf32>\n%c = arith.constant 3 : index\n"
CRASH += "%e = tensor.extract %w[%c] : tensor<8xf32>\nmemref.store %e, %m[] : memref<f32>\n"
MAIN = "func.func @main(%m: memref<f32>, %x0: f32, %i: index{}) {{\n{}return\n}}\n"
LOOP = """\
%x{after} = scf.for %k = %i to %i step %i iter_args(%a = %x{n}) -> f32 {{
  %t = math.tanh %a : f32
  memref.store %t, %m[] : memref<f32>
  scf.yield %t : f32
}}
"""
CALLEE = "func.func private @f{n}(%a: f32) -> f32 {{\n%t = math.tanh %a : f32\nreturn %t : f32\n}}\n"
CLASS = "class C{n}:\n    def f(self, a):\n        return a + 1\nx{after} = C{n}().f(x{n})\n"
BRANCH = "then_branch = t () => (int32 p) {{ p = Neg(x{n}) }}, else_branch = e () => (int32 q) {{ q = Abs(x{n}) }}"


def repeated(template: str, count: int, failing: str = "") -> str:
    """The failing part stands two thirds along."""
    parts = [template.format(n=n, after=n + 1) for n in range(count)]
    parts.insert(2 * count // 3, failing)
    return "".join(parts)


def main_of(template: str, count: int, arguments: str = "") -> str:
    return MAIN.format(arguments, repeated(template, count, CRASH))


def graph_of(template: str, count: int, inputs: str = "", outputs: str = "") -> str:
    nodes = repeated(template, count, "zero = Sub(x0, x0) crash = Div(x0, zero)\n")
    ports = f"(int32 x0, bool c{inputs}) => (int32 crash, int32 x{count}{outputs})"
    return f'<ir_version: 9, opset_import: ["" : 19]> g {ports} {{ {nodes} }}'


def script_of(template: str, count: int) -> str:
    return "import re\nx0 = 0\n" + repeated(template, count, 're.compile("(?<=a+)")\n')


SHAPES: dict[str, Callable[[int], str]] = {
    "loops.mlir": lambda count: main_of(LOOP, count),
    "blocks.mlir": lambda count: main_of("cf.br ^b{n}(%x{n} : f32)\n^b{n}(%x{after}: f32):\n", count),
    "calls.mlir": lambda count: (
        repeated(CALLEE, count) + main_of("%x{after} = call @f{n}(%x{n}) : (f32) -> f32\n", count)
    ),
    "arguments.mlir": lambda count: main_of(
        "memref.store %a{n}, %m[] : memref<f32>\n", count, repeated(", %a{n}: f32", count)
    ),
    "types.mlir": lambda count: main_of("%b{n} = memref.alloc() : memref<{after}xf32>\n", count),
    "locations.mlir": lambda count: (
        repeated('#l{n} = loc("model.py":{after}:1)\n', count)
        + main_of("%x{after} = math.tanh %x{n} : f32 loc(#l{n})\n", count)
    ),
    "nodes.onnx": lambda count: graph_of("x{after} = Neg(x{n})\n", count),
    "inputs.onnx": lambda count: graph_of("x{after} = Max(x{n}, a{n})\n", count, repeated(", int32 a{n}", count)),
    "outputs.onnx": lambda count: graph_of(
        "x{after} = Neg(x{n})\n", count, "", repeated(", int32 x{after}", count - 1)
    ),
    "branches.onnx": lambda count: graph_of(f"x{{after}} = If <{BRANCH}> (c)\n", count // 4),
    "statements.py": lambda count: script_of("x{after} = x{n} + 1\n", count),
    "functions.py": lambda count: script_of("def f{n}(a):\n    return a + 1\nx{after} = f{n}(x{n})\n", count),
    "classes.py": lambda count: script_of(CLASS, count),
}


def own_seconds(name: str, count: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        source, text, words = Path(scratch, name), SHAPES[name](count), list[str]()
        source.write_bytes(
            onnx.parser.parse_model(text).SerializeToString() if name.endswith(".onnx") else text.encode()
        )
        if name.endswith(".onnx"):
            words = ["--python", pinned.toolchain("ort-1.20")]
        elif name.endswith(".mlir"):
            words = ["--", "mlir-opt-19", "{}", "--canonicalize"]
        usage = measure([*SHRINK, source, *words], source.parent, LIMIT_SECONDS)
        assert not usage.status, (source.parent / "output.log").read_text()
        return usage.own_cpu


def main(pattern: str = "") -> None:
    rows = []
    for name in filter(re.compile(pattern).search, SHAPES):
        seconds = [own_seconds(name, count) for count in SIZES]
        rows.append([name, *(f"{each:.1f}" for each in seconds)])
        print(*rows[-1], file=sys.stderr)
    print_table(["Many of", *(f"Own CPU at {count:,}, s" for count in SIZES)], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])

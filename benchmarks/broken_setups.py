"""broken_setups [BACK END...]: break each back end's set-up around a healthy input, and see what reducer says.

A row holds if reducer writes no report of a bug, and its message names the cause. Mirage needs REDUCER_MIRAGE_PYTHON.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import onnx.parser

from . import pinned
from .measuring import QUIET, print_table

# A broken library must not stop reducer itself, so the variables are set once it has loaded its own.
START = "import onnx, os, sys; os.environ.update(eval(sys.argv.pop(1))); from reducer.cli import main; main()"
MLIR = """func.func @main(%a: tensor<4xf32>) -> tensor<4xf32> {
  %0 = %s %a, %a : tensor<4xf32>
  return %0 : tensor<4xf32>
}
"""
LLVM = "define i32 @f(i32 %a) {\n  %b = add i32 %a, %a\n  ret i32 %b\n}\n"
ONNX = (
    '<ir_version: 8, opset_import: ["": 14]> g (float[4] x) => (float[4] y) <float[4] w = {1,2,3,4}> { y = Add(x, w) }'
)
TTIR = """module {
  tt.func public @k(%p: !tt.ptr<f32>) {
    %0 = tt.load %p : !tt.ptr<f32>
    tt.store %p, %0 : !tt.ptr<f32>
    tt.return
  }
}
"""
TORCH = "import torch\nprint(torch.compile(lambda x: x.sin() + 1)(torch.ones(8)))\n"
TRITON = """import torch
import triton
import triton.language as tl
@triton.jit
def kernel(p):
    tl.store(p, tl.load(p) + 1)
kernel[(1,)](torch.ones(1, device="cuda"))
"""
CUTE = """import cutlass
import cutlass.cute as cute
@cute.jit
def host(a: cutlass.Int32):
    cute.printf(a + 1)
cute.compile(host, cutlass.Int32(1))
"""
JAX = "import jax\nprint(jax.jit(lambda x: x + 1)(1.0))\n"
MIRAGE = """import mirage as mi
graph = mi.new_kernel_graph()
x = graph.new_input(dims=(16, 16), dtype=mi.float16)
graph.mark_output(graph.exp(x))
"""


@dataclass(frozen=True)
class Job:
    name: str  # The input's file.
    text: str
    flags: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    def plus(self, *words: str) -> "Job":
        return (
            replace(self, command=(*self.command, *words))
            if self.command
            else replace(self, flags=(*self.flags, *words))
        )


Fault = tuple[str, Job, str]  # What is broken, the job, and a pattern for the cause in the message.


def no_library(job: Job, folder: Path) -> Fault:
    (folder / "lib").mkdir(exist_ok=True)
    (folder / "lib/libstdc++.so.6").write_text("cut short")
    return "a damaged library", replace(job, env={"LD_LIBRARY_PATH": str(folder / "lib")}), r"libstdc\+\+"


def no_package(job: Job, folder: Path) -> Fault:
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "bare"], check=True)
    return "no toolchain", job.plus("--python", str(folder / "bare/bin/python")), "has no module|--with"


def no_compiler(job: Job, folder: Path) -> Fault:
    (folder / "bin").mkdir(exist_ok=True)
    for tool in Path("/usr/bin").iterdir():
        if not re.search(r"\+\+|gcc|^cc$|clang", tool.name) and not os.path.lexists(folder / "bin" / tool.name):
            (folder / "bin" / tool.name).symlink_to(tool)
    return "no C++ compiler", replace(job, env={"PATH": str(folder / "bin")}), r"\+\+|CXX|gcc"


def of_a_tool(job: Job, folder: Path, reads: str, device: str = "") -> Iterator[Fault]:
    yield "no tool", replace(job, command=(f"{job.command[0]}-0", *job.command[1:])), "not found"
    yield "a wrong flag", job.plus("--no-such-flag"), "no-such-flag"
    yield "no file", job.plus(f"{reads}=gone.txt"), "gone.txt|file: No such file"
    yield "no permission", job.plus("-o", "/usr/out.o"), "/usr|Read-only"
    yield "a full disk", job.plus("-o", "/dev/full"), "space"
    if device:
        yield "no such device", job.plus(device), "nosuch"
    yield no_library(job, folder)


def of_a_script(job: Job, folder: Path) -> Iterator[Fault]:
    yield "no file", replace(job, text=f"{job.text}open('weights.bin').read()\n"), "weights.bin"
    yield "no permission", replace(job, text=f"{job.text}open('/usr/out.pt', 'w')\n"), "/usr"
    yield "a full disk", replace(job, text=f"{job.text}open('/dev/full', 'wb', 0).write(b'x')\n"), "space"
    yield no_package(job, folder)
    yield no_library(job, folder)


def of_a_model(job: Job, folder: Path, device: str) -> Iterator[Fault]:
    yield "no such device", job.plus("--set", device), f"(?i){device.partition('=')[2]}"
    yield "a wrong flag", job.plus("--set", "nosuch=1"), "nosuch"
    yield "no file", job.plus("--inputs", "gone.npz"), "gone.npz"
    yield no_package(job, folder)
    yield no_library(job, folder)


def faults(back_end: str, folder: Path) -> Iterator[Fault]:
    def on(toolchain: str, *more: str) -> tuple[str, ...]:
        return ("--python", pinned.toolchain(toolchain), *more)

    arith, stablehlo = (MLIR.replace("%s", op) for op in ("arith.addf", "stablehlo.add"))
    if back_end == "mlir":
        yield from of_a_tool(Job("in.mlir", arith, (), ("mlir-opt-19", "{}", "--cse")), folder, "--irdl-file")
    elif back_end == "llvm":
        yield from of_a_tool(
            Job("in.ll", LLVM, (), ("llc-19", "{}")), folder, "--basic-block-sections", "-mtriple=nosuch"
        )
    elif back_end == "iree":
        job = Job("in.mlir", arith, on("iree-3.1"), ("iree-compile", "{}", "--iree-hal-target-backends=vmvx"))
        yield from of_a_tool(job, folder, "--iree-preprocessing-pdl-spec-filename", "--iree-hal-target-backends=nosuch")
    elif back_end == "onnxruntime":
        yield from of_a_model(Job("in.onnx", ONNX, on("ort-1.20")), folder, "providers=CUDAExecutionProvider")
    elif back_end == "openvino":
        yield from of_a_model(Job("in.onnx", ONNX, on("openvino-2026.5", "--oracle", back_end)), folder, "device=GPU")
    elif back_end == "hidet":
        yield from of_a_model(job := Job("in.onnx", ONNX, on("hidet-0.3", "--oracle", back_end)), folder, "device=cuda")
        yield no_compiler(job, folder)
    elif back_end == "torch":
        yield from of_a_script(job := Job("in.py", TORCH, on("torch-2.13")), folder)
        yield "no such device", replace(job, text=TORCH.replace("(8)", "(8).cuda()")), "GPU|CUDA"
        yield "a wrong flag", replace(job, env={"TORCH_LOGS": "nosuch"}), "log|nosuch"
        yield no_compiler(job, folder)
    elif back_end == "triton":
        yield from of_a_script(job := Job("in.py", TRITON, on("triton-3.6", "--target", "cuda:90")), folder)
        yield "no such device", replace(job, flags=on("triton-3.6")), "GPU|--target"
    elif back_end == "triton-ir":
        yield no_package(job := Job("in.ttir", TTIR, on("triton-3.6", "--target", "cuda:90")), folder)
        yield "no such device", job.plus("--target", "cuda:1"), "--target"
        yield no_library(job, folder)
    elif back_end == "cute":
        yield from of_a_script(job := Job("in.py", CUTE, on("cute-4.2", "--target", "cuda:90")), folder)
    elif back_end == "jax":
        yield from of_a_script(job := Job("in.py", JAX, on("jax-0.8")), folder)
        yield "a wrong flag", replace(job, env={"XLA_FLAGS": "--no_such_flag"}), "flag"
        yield "no such device", replace(job, env={"JAX_PLATFORMS": "cuda"}), "(?i)cuda|backend"
    elif back_end == "xla":
        yield no_package(job := Job("in.mlir", stablehlo, on("jax-0.8")), folder)
        yield "a wrong flag", replace(job, env={"XLA_FLAGS": "--no_such_flag"}), "flag"
        yield "no such device", job.plus("--target", "tpu"), "(?i)tpu"
        yield no_library(job, folder)
    elif back_end == "mirage":
        yield from of_a_script(Job("in.py", MIRAGE, ("--python", os.environ["REDUCER_MIRAGE_PYTHON"])), folder)


def attempt(job: Job, folder: Path) -> tuple[bool, str]:
    """Whether it is reported as a bug, and reducer's last words."""
    work = Path(tempfile.mkdtemp(dir=folder))
    if job.name.endswith(".onnx"):
        onnx.save(onnx.parser.parse_model(job.text), work / job.name)
    else:
        (work / job.name).write_text(job.text)
    words = [job.name, "--budget", "120", "--tries", "1", *job.flags, *(("--", *job.command) if job.command else ())]
    env = os.environ | QUIET
    command = [sys.executable, "-c", START, repr(job.env), "shrink", *words]
    done = subprocess.run(command, cwd=work, env=env, capture_output=True, text=True)
    is_reported = done.returncode == 0 and "probably not a bug" not in done.stdout
    return is_reported, (done.stdout + done.stderr)[(done.stdout + done.stderr).rfind("reducer: ") :].strip()


BACK_ENDS = (
    "mlir",
    "llvm",
    "iree",
    "onnxruntime",
    "openvino",
    "hidet",
    "torch",
    "triton",
    "triton-ir",
    "cute",
    "jax",
    "xla",
    "mirage",
)


def main() -> None:
    rows = []
    for back_end in sys.argv[1:] or BACK_ENDS:
        tried = reported = named = 0
        with tempfile.TemporaryDirectory() as name:
            for what, job, cause in faults(back_end, Path(name)):
                is_reported, said = attempt(job, Path(name))
                is_named = not is_reported and bool(re.search(cause, said))
                tried, reported, named = tried + 1, reported + is_reported, named + is_named
                verdict = "REPORTED" if is_reported else "holds" if is_named else "UNNAMED"
                print(f"{back_end}, {what}: {verdict}: {said[:300]}", file=sys.stderr, flush=True)
        rows.append([back_end, tried, reported, named])
    print_table(["Back end", "Broken set-ups", "Reported as a bug", "Cause named"], rows)


if __name__ == "__main__":
    main()

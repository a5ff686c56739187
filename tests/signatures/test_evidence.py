"""Failures in the same words that are different bugs, and one bug in different words."""

import subprocess

import pytest

import reducer
from reducer.contracts import Run, matches
from reducer.signatures.runs import of_run

ASSERT = "opt: /src/Tile.cpp:{}: void tile(Op): Assertion `{}' failed.\n"
ERROR = "in.mlir:3:1: error: 'x.y' op failed to verify\n"
FOREIGN = (
    "in.mlir:3:1: error: failed to legalize operation 'torch.operator'\n"
    'in.mlir:3:1: note: see current operation: %0 = "torch.operator"(%a) <{{name = "{}"}}> : (f32) -> f32\n'
)
SOURCE = "  %0 = x.y\n       ^\n"
TRACEBACK = 'Traceback (most recent call last):\n  File "{}", line {}, in check\n    assert n\nAssertionError\n'
WRAPPED = TRACEBACK.replace("\nAssertionError", "\ntorch._inductor.exc.InductorError: AssertionError: ")
FAKE = (
    "torch._dynamo.exc.TorchRuntimeError: RuntimeError when making fake tensor call\n"
    "  Explanation: Dynamo failed to run FX node with fake tensors: call_function <built-in method {} of type object>"
    "(*(FakeTensor(..., size=(2,)),), **{{}}): got RuntimeError('{}')\n"
)
LIBRARY = "/env/lib/python3.11/site-packages/kernels/ops.py"


def read(output, status=1):
    return of_run(Run(status, output, 0))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (ASSERT.format(120, "rank == 2"), ASSERT.format(87, "rank > 0")),
        (ASSERT.format(120, "rank == 2"), ASSERT.format(140, "rank == 2")),
        ("F0000 shape.cc:10] Check failed: ok\n", "F0000 shape.cc:95] Check failed: ok\n"),
        (f"{ERROR}  the region is empty\n{SOURCE}", f"{ERROR}  an operand is no tensor\n{SOURCE}"),
        (f"{ERROR}{SOURCE}in.mlir:3:1: note: too few results\n", f"{ERROR}{SOURCE}in.mlir:3:1: note: a bad stride\n"),
        ("verification failed\nthe region is empty\n", "verification failed\nan operand is no tensor\n"),
        (
            "*** Bad machine code: Illegal physical register ***\nLLVM ERROR: Found 1 machine code errors.\n",
            "*** Bad machine code: Using an undefined register ***\nLLVM ERROR: Found 1 machine code errors.\n",
        ),
        (FOREIGN.format("onnx.LSTM"), FOREIGN.format("onnx.Identity")),
        (FAKE.format("cov", "a size is symbolic"), FAKE.format("cov", "too few weights")),
        (FAKE.format("cov", "a size is symbolic"), FAKE.format("trace", "a size is symbolic")),
        (TRACEBACK.format(LIBRARY, 10), TRACEBACK.format(LIBRARY, 25)),
        (WRAPPED.format(LIBRARY, 10), WRAPPED.format(LIBRARY, 25)),
    ],
)
def test_a_search_tells_these_apart(one, other):
    assert matches(read(one), read(one))
    assert not matches(read(one), read(other))


def test_across_releases_lines_move_and_conditions_do_not():
    stored = read(ASSERT.format(120, "rank == 2"))
    assert matches(stored, read(ASSERT.format(133, "rank == 2")), "release")
    assert not matches(stored, read(ASSERT.format(120, "rank > 0")), "release")


def test_a_release_that_appends_the_op_has_the_same_bug():
    old = "in.mlir:3:1: error: failed to legalize operation 'x.y' that was explicitly marked illegal"
    assert matches(read(old), read(f'{old}: %0 = "x.y"(%arg0) <{{name = "Conv"}}> : (f32) -> f32'), "release")


def test_a_library_function_keeps_its_failure_in_the_reproducer():
    target = read(TRACEBACK.format(LIBRARY, 10))
    assert matches(target, read(TRACEBACK.format("repro.py", 3)))
    assert not matches(target, read(TRACEBACK.format("repro.py", 3).replace("in check", "in <module>")))


def test_a_python_wrapper_passes_a_signal_on():
    assert read("", 245).cause == "SIGSEGV"


CRASHER = r"""
#include <cstdio>
#include "list.h"
#include <cstring>
#include <thread>
namespace tiles {
__attribute__((noinline)) void fuse(volatile int *p) { *p = 1; }
__attribute__((noinline)) void split(char *p, size_t n) { memset(p, 0, n); asm(""); }
__attribute__((noinline)) int nest(int n) { volatile int pad[9]; pad[0] = n; return nest(n + 1) + pad[0]; }
__attribute__((noinline)) void hoist() { at(3); asm(""); }
__attribute__((noinline)) void sink() { at(4); asm(""); }
}
int main(int, char **argv) {
  static char text[999];
  size_t size = fread(text, 1, 998, fopen(argv[1], "r"));
  if (strstr(text, "index")) strstr(text, "hoist") ? tiles::hoist() : tiles::sink();
  if (strstr(text, "loop")) return tiles::nest(0);
  if (strstr(text, "fuse") && strstr(text, "tile")) std::thread([] { tiles::fuse(nullptr); }).join();
  if (strstr(text, "tile")) tiles::split(nullptr, size);
}
"""


@pytest.mark.parametrize("stripped", [False, True])
def test_a_silent_signal_or_a_shared_assertion_is_known_by_its_stack(tmp_path, tool, stripped):
    (tmp_path / "tool.cpp").write_text(CRASHER)
    (tmp_path / "list.h").write_text("#include <cassert>\n__attribute__((noinline)) void at(int n) { assert(n < 2); }")
    flags = ["-O1", "-pthread", "-w", *["-s"] * stripped]
    subprocess.run([tool("g++"), *flags, "tool.cpp", "-o", "tool"], cwd=tmp_path, check=True)
    for name, text, kept in (
        ("fuse", "a\nfuse\nb\ntile\n", ["fuse", "tile"]),
        ("nest", "a\nloop\ntile\n", ["loop"]),
        ("hoist", "hoist\na\nindex\n", ["hoist", "index"]),
    ):
        (tmp_path / "in.txt").write_text(text)
        command = ["sh", "-c", f"{tmp_path}/tool {{}}; exit $?"]
        report = reducer.shrink(tmp_path / "in.txt", command, output=tmp_path / name, keep_command=True)
        assert (report.bundle / "repro.txt").read_text().split() == kept
        assert stripped or f"tiles::{name}" in report.signature.excerpt
        assert reducer.check(report.bundle).verdict == "same"


@pytest.mark.parametrize("output", [TRACEBACK, WRAPPED])
def test_an_exception_with_no_words_is_named_by_its_place(output):
    assert read(output.format(LIBRARY, 10)).summary == "AssertionError in check, ops.py"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("LLVM ERROR: unhandled opcode 0x1f", "LLVM ERROR: unhandled opcode 0x2a"),
        ("x:1:1: error: cannot lower 'math.exp2'", "x:1:1: error: cannot lower 'math.exp'"),
        ("x:1:1: error: cannot tile 'linalg.conv_2d'", "x:1:1: error: cannot tile 'linalg.conv_3d'"),
        ("F0101 10:00:00.1 7 tiling.cc:12] Check failed: ok", "F0101 10:00:00.1 7 fusion.cc:12] Check failed: ok"),
    ],
)
def test_two_bugs_have_two_ids(one, other):
    assert read(one).id != read(other).id


@pytest.mark.parametrize(
    "text",
    ["LLVM ERROR: node 0x55d0c8a4{0}{0}10 of 0x{0}xf32", "LLVM ERROR: no model.layers.{0}.add_{0} in torch.float{0}"],
)
def test_one_bug_has_one_id_and_no_address_in_its_title(text):
    one, other = read(text.format(3)), read(text.format(6))
    assert one.id == other.id and "55d0" not in one.summary


def test_a_long_quotation_of_the_source_does_not_change_a_diagnostic():
    def failure(source):
        note = 'note: see current operation: %1 = "a.cast"(%0) : (f32) -> bf16'
        return of_run(Run(1, f"m.mlir:1:1: error: failed to legalize\n{source}\n^\nm.mlir:1:1: {note}\n", 0))

    assert matches(failure("func @f(" + "%a: f32, " * 3000), failure("func @f("))


def test_a_stack_in_the_form_of_glibc_is_the_same_stack():
    def as_glibc(top):
        frames = ["_ZN4llvm3sys15PrintStackTraceERNS_11raw_ostreamEi+0x31)[0x7f0000000291]", top]
        frames += ["_ZN4llvm15SmallVectorBaseIjE8grow_podEPvmm+0x9)[0x7f00000007aa]", "+0x122a1bb)[0x7f00000021bb]"]
        return read("Stack dump:\n" + "".join(f"/lib/libLLVM.so({each}\n" for each in frames), 139)

    symbolised = read(
        "Stack dump:\n #0 0x00007e0000000291 llvm::sys::PrintStackTrace(llvm::raw_ostream&, int) (/lib/libLLVM.so+0x291)\n"
        " #1 0x00007e00000012b6 llvm::Tile::split(int) (/lib/libLLVM.so+0x12b6)\n"
        " #2 0x00007e00000007aa llvm::SmallVectorBase<unsigned int>::grow_pod(void*) (/lib/libLLVM.so+0x7aa)\n"
        " #3 0x00007e00000021bb (/lib/libLLVM.so+0x21bb)\n",
        139,
    )
    plain = as_glibc("_ZN4llvm4Tile5splitEi+0x66)[0x7f00000012b6]")
    assert plain.summary == "SIGSEGV in llvm::Tile::split" and plain.frames == symbolised.frames
    assert not matches(plain, as_glibc("_ZN4llvm4Tile4joinEi+0x6)[0x7f0000001c40]"))

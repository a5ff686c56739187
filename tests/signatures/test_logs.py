import io
import json
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.pasting import FORMS

from reducer.commands import signature as logs
from reducer.contracts import Run, matches
from reducer.signatures.runs import of_run
from reducer.signatures.scan import failures


def assertion(
    file="Layout.cpp:530",
    function="Layout Layout::reshape(ArrayRef<std::pair<Attr, int> >) const",
    test="size() == total",
):
    return f"python: /project/lib/{file}: {function}: Assertion `{test}' failed.\n"


def stack(*frames, base=0x55D000000000):
    handler = [("llvm::sys::PrintStackTrace(llvm::raw_ostream&, int)", 0x3C6), ("llvm::sys::RunSignalHandlers()", 0x70)]
    lines = [f"0x{base + offset:016x} {name} (/opt/bin/mlir-opt+0x{offset:x})" for name, offset in (*handler, *frames)]
    lines.insert(2, "0x00007fd33525a050 (/lib/x86_64-linux-gnu/libc.so.6+0x3c050)")
    numbered = "".join(f" #{at} {line}\n" for at, line in enumerate(lines))
    return f"PLEASE submit a bug report to https://llvm.org\nStack dump:\n0.\tProgram arguments: mlir-opt a.mlir\n{numbered}"


def traceback(last, file="/env/site-packages/lib/core.py", function="lower"):
    frames = f'  File "/home/me/run.py", line 3, in <module>\n    main()\n  File "{file}", line 88, in {function}\n    raise it\n'
    return f"Traceback (most recent call last):\n{frames}{last}\n"


WALK = ("void mlir::detail::walk<mlir::ForwardIterator>(mlir::Operation*)", 0x8A9)
LOGS = {
    "assertion": assertion() + stack(("abort", 0x10), ("Layout::reshape()", 0x500)),
    "bare false": assertion("ops.cc:102", "Ptr<Pattern> search::pattern(type::KernelOp, const Tensor&)", "false"),
    "its overload": assertion("ops.cc:175", "Ptr<Pattern> search::pattern(type::BlockOp, const Tensor&)", "false"),
    "cast to one": assertion(
        "Casting.h:566", "decltype(auto) llvm::cast(const From&) [with To = mlir::A; From = B]", "isa<To>(Val)"
    ),
    "cast to another": assertion(
        "Casting.h:566", "decltype(auto) llvm::cast(const From&) [with To = mlir::C; From = B]", "isa<To>(Val)"
    ),
    "fatal": "expected at least [8, 64]\nLLVM ERROR: Illegal shared layout\n",
    "terminate": "terminate called after throwing an instance of 'std::runtime_error'\n  what():  no layout found\n",
    "diagnostic": "/a/b.mlir:2:8: error: failed to legalize operation 'tt.dot'\n  %0 = tt.dot\n       ^\n",
    "another op": "/a/b.mlir:2:8: error: failed to legalize operation 'tt.scan'\n  %0 = tt.scan\n       ^\n",
    "symbols": stack(("mlir::IntegerAttr::getInt() const", 0x7E3), WALK, ("mlir::fuse(mlir::Op<A>)", 0x32D)),
    "no symbols": stack(("", 0x1F25), WALK, ("", 0x5AB), ("", 0xF4F)),
    "sanitizer": "==7==ERROR: AddressSanitizer: heap-use-after-free on address 0x60c0\n    #0 0x55d0000011 in mlir::Value::getType() /s/V.h:3\n"
    "    #1 0x55d0000022 in fold(int) /s/F.cpp:9\n\nfreed by:\n    #0 0x55d0000033 in free\nSUMMARY: AddressSanitizer: heap-use-after-free\n",
    "exception": traceback("lib.errors.LoweringError: cannot lower a reduction over 3 axes"),
    "chain": traceback("TypeError: the root of it all")
    + "\nThe above exception was the direct cause of the following exception:\n\n"
    + traceback("RuntimeError: compilation went wrong"),
    "empty message": traceback("AssertionError"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_pasted_form_keeps_the_id(form):
    for name, log in LOGS.items():
        assert [each.id for each in failures(FORMS[form](log))] == [failures(log)[0].id], name


def test_different_bugs_differ():
    assert len({failures(log)[0].id for log in LOGS.values()}) == len(LOGS)


@pytest.mark.parametrize(
    "log",
    [
        "a.mlir:4:1: warning: no error bound\n12 passed, 0 errors\n",
        "UserWarning: failed to load an extension\nmean squared error: 0.004\n",
        "It might raise ValueError\nNote: this is fine\nINFO: Error rate 0\n",
        "",
    ],
)
def test_no_failure(log):
    assert not failures(log)


def test_the_root_of_a_chain_unless_it_is_a_failed_look_up():
    assert failures(LOGS["chain"])[0].summary == "TypeError: the root of it all"
    handled = traceback("KeyError: 'x'") + "\nDuring handling of the above exception, another exception occurred:\n\n"
    assert [each.summary for each in failures(handled + traceback("ValueError: bad shape"))] == [
        "ValueError: bad shape"
    ]


@pytest.mark.parametrize(
    ("last", "summary"), [("_queue.Empty", "Empty in lower, core.py"), ("re.error: bad escape", "error: bad escape")]
)
def test_exceptions_with_unusual_names(last, summary):
    assert failures(traceback(last))[0].summary == summary


def test_a_cause_outranks_the_pass_managers_wrapper():
    log = assertion() + "k.py:7:0: error: Failures have been detected while processing an MLIR pass pipeline\n"
    assert [each.kind for each in failures(log + traceback("RuntimeError: PassManager::run failed"))] == ["assertion"]


def test_what_shrinking_changes_is_masked():
    one = failures("/tmp/a/x.mlir:80:3: error: 'a.b' op use of %arg12 in @main has type tensor<4x8xf32> at 0x7f12\n")[0]
    two = failures("repro.mlir:2:1: error: 'a.b' op use of %0 in @f has type tensor<1xf32> at 0x55aa\n")[0]
    assert matches(one, two) and one.id == two.id
    assert not matches(one, failures("r.mlir:2:1: error: 'a.b' op use of %0 in @f has type tensor<1xi8> at 0x5\n")[0])


def test_versions_may_differ_in_lines_and_compilers():
    gcc, clang = assertion(), assertion("Layout.cpp:512", "Layout reshape(ArrayRef<pair<Attr, int>>) const")
    assert matches(failures(gcc)[0], failures(clang)[0], "release")
    near, far = (failures(assertion(f"ops.cc:{line}", test="false"))[0] for line in (10, 20))
    assert matches(near, far, "release") and not matches(near, far)


def test_stacks_match_by_address_whatever_the_base():
    def signature(top, caller, base=0x55D000000000):
        return failures(stack(("", top), WALK, ("", caller), base=base))[0]

    first = signature(0x1F25, 0x5AB)
    assert matches(first, signature(0x1F2D, 0x5AB, base=0x561234567000))
    assert not matches(first, signature(0x1A00, 0x5AB)) and not matches(first, signature(0x1F25, 0x777))


def test_a_run_adds_its_status():
    assert of_run(Run(0, LOGS["exception"], 0)) is None
    assert of_run(Run(136, "", 0)).summary == "SIGFPE with no stack trace"
    assert of_run(Run(137, "", 5, timed_out=True)).kind == "hang"
    assert of_run(Run(1, traceback("OSError: it was survived") + LOGS["exception"], 0)).summary.startswith(
        "LoweringError"
    )


def test_a_real_sanitizer_report(tool, tmp_path):
    (tmp_path / "a.cc").write_text(
        "int peek(int *p) { return *p; }\nint main() { int *p = new int; delete p; return peek(p); }"
    )
    subprocess.run([tool("g++"), "-g", "-fsanitize=address", "a.cc"], cwd=tmp_path, check=True)
    [found] = failures(subprocess.run([tmp_path / "a.out"], capture_output=True, text=True).stderr)
    assert found.summary == "AddressSanitizer: heap-use-after-free in peek"


def test_real_pytest_output_matches_the_plain_traceback(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import json\ndef test_it():\n    json.dumps(object())\nif __name__ == '__main__':\n    test_it()\n"
    )
    styles = [["test_it.py"], *(["-m", "pytest", f"--tb={style}"] for style in ("long", "short", "native"))]
    runs = [subprocess.run([sys.executable, *words], cwd=tmp_path, capture_output=True, text=True) for words in styles]
    assert len({tuple(each.id for each in failures(run.stdout + run.stderr)) for run in runs}) == 1


def test_folders_several_failures_and_groups(tmp_path, cli):
    (tmp_path / "a.log").write_text(LOGS["fatal"] + "later\n" + LOGS["exception"] + LOGS["diagnostic"])
    (tmp_path / "b.log").write_text(LOGS["fatal"], encoding="utf-16")
    (tmp_path / "c.log").write_text("fine\n")
    a, b, c = json.loads(cli("signature", tmp_path, "--json").stdout)
    assert [each["kind"] for each in a["also"]] == ["assertion", "exception", "diagnostic"]
    assert (b["id"], b["also"], c["id"]) == (a["id"], [], None)
    assert cli("signature", tmp_path).stdout.count("LLVM ERROR") == 1
    assert cli("signature", tmp_path / "missing").returncode == 2


@pytest.mark.parametrize("short_of_a_block", [0, 40, 150])
def test_a_failure_across_the_edge_of_a_block(short_of_a_block):
    quiet = "step\n" * ((3 * logs.BLOCK - short_of_a_block) // 5)
    stream = io.BytesIO((quiet + LOGS["chain"] + quiet).encode())
    assert [each.id for each in logs.in_stream(stream)] == [failures(LOGS["chain"])[0].id]


@given(st.lists(st.tuples(st.sampled_from(list(LOGS.values())), st.integers(0, 600), st.integers(0, 600)), max_size=4))
def test_any_jumble_of_pieces_is_read(pieces):
    found = failures("".join(log[start:end] for log, start, end in pieces))
    assert len({each.id for each in found}) == len(found)

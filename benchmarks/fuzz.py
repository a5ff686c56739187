"""fuzz mlir|log [libFuzzer's flags]: coverage-guided fuzzing of the two parsers, such as `-max_total_time=600`."""

import contextlib
import sys
import tempfile
from pathlib import Path

import atheris

from .measuring import ROOT

with atheris.instrument_imports(include=["reducer"]):
    # Installed under these names from folders of other names, where the type checker finds them.
    from reducer.strategies.mlir import from_log, module, parser  # type: ignore[import-not-found]
    from reducer.strategies.mlir.passes import outline  # type: ignore[import-not-found]

    from reducer import plugins
    from reducer.contracts import ReducerError
    from reducer.signatures.scan import failures

    plugins.backends()

LOG_SEEDS = (
    (ROOT / "tests/bundles/format-1/crash.log").read_text(),
    "p: a.cpp:3: void f(A<B>): Assertion `x' failed.\nLLVM ERROR: no\nUNREACHABLE executed at a.cpp:3!\n",
    'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    x\n'
    "E   a.BError: [ONNXRuntimeError] : 1 : FAIL : y\n",
    'a.mlir:1:2: error: x\n note: see current operation: %0 = "a.b"(%1) : (i64) -> i32\n',
    "// -----// IR Dump Before A (a) //----- //\n#a = 1\nmodule {\n  func.func @f() {\n...\n",
    "terminate called after throwing an instance of 'E'\n what(): x\n"
    "==1==ERROR: AddressSanitizer: SEGV\n #0 0x123456 in f\n",
)


def mlir(data: bytes) -> None:
    text = data.decode(errors="surrogateescape")
    pieces = outline.outline(text)
    assert "".join(piece.text for piece in pieces) == text
    outline.without(module.Source(text, ".mlir"), [piece.symbol for piece in pieces[1::4]])
    with contextlib.suppress(parser.Unparsable, ReducerError):
        parsed = parser.parse(text)
        assert parsed.with_root(parsed.root).size
        assert not [name for name in parsed.root.captures if not name]


def log(data: bytes) -> None:
    text = data.decode(errors="replace")
    assert all(len(found.id) == 12 for found in failures(text))
    from_log.extract(text)


def main() -> None:
    target = {"mlir": mlir, "log": log}[sys.argv[1]]
    generic = (
        '"a.f"() <{x = 1}> ({\n^bb0(%a: i1):\n%0:2 = "a.b"(%a)[^bb1] : (i1) -> (i1, i1) loc(#l)\n}, {\n}) : () -> ()\n'
    )
    with tempfile.TemporaryDirectory() as corpus:
        for at, seed in enumerate(
            LOG_SEEDS if target is log else [(ROOT / "samples/mlir/mixed.mlir").read_text(), generic]
        ):
            Path(corpus, str(at)).write_text(seed)
        atheris.Setup([sys.argv[0], corpus, "-timeout=5", "-max_len=6000", *sys.argv[2:]], target)
        atheris.Fuzz()


if __name__ == "__main__":
    main()

"""Compare a model's results with a reference's: compare.py MODEL [against=...] [tolerance=T] [KEY=VALUE...]

The reference is `unoptimised`, a provider, `onnxruntime`, `reference` (ONNX's evaluator) or `release` (this runtime
under $AGAINST_PYTHON). With `writes=FILE COMMAND...` the command rewrites the model, and that file is compared with it.
"""

from __future__ import annotations

import contextlib
import importlib
import itertools
import json
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Callable

import model_io  # type: ignore[import-not-found]
import noise_model  # type: ignore[import-not-found]
import numpy as np
import run_model  # type: ignore[import-not-found]

Runner = Callable[[Any], Any]  # It takes the inputs by name, and gives the outputs by name.

# Each pair is a relative and an absolute tolerance.
TOLERANCES = {"float16": (5e-2, 1e-2), "float32": (1e-2, 1e-3), "float64": (1e-3, 1e-4)}
KINDS = ("values", "shape", "emptiness", "finiteness")
RANDOM_REPEATS = 20  # One random bit stays the same through this many runs once in a million times.
CLEAR_EXCESS = 10  # A smaller excess is checked against more neighbours.
# Arrays go between two releases as plain data, because a pickled array needs the same NumPy on both sides.
ELSEWHERE = """import pickle, sys, compare
model, settings, feeds = compare.plain(pickle.load(sys.stdin.buffer), back=True)
results = compare.run_model.runner(model, settings)(feeds)
with open(sys.argv[1], "wb") as file:
    pickle.dump(compare.plain(results), file, 4)"""


def tell(kind: str, **facts: Any) -> None:
    if os.environ.get("REDUCER_RECORDS"):
        with open(os.environ["REDUCER_RECORDS"], "a") as file:
            print(json.dumps({"kind": kind, **facts}), file=file)


def plain(value: Any, back: bool = False) -> Any:
    if isinstance(value, (list, dict)):
        items = [plain(each, back) for each in (value.values() if isinstance(value, dict) else value)]
        return dict(zip(value, items)) if isinstance(value, dict) else items
    if back and isinstance(value, tuple):
        dtype, shape, data = value
        return (np.array(data, dtype) if isinstance(data, list) else np.frombuffer(data, dtype)).reshape(shape)
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.ravel().tolist() if value.dtype.kind in "OU" else value.tobytes()
    return value


def on_other_release(model: str, settings: dict[str, str], feeds: Any) -> Any:
    if not os.environ.get("AGAINST_PYTHON"):
        print("Set AGAINST_PYTHON to the interpreter of the release to compare with.")
        sys.exit(125)
    with tempfile.TemporaryDirectory() as folder:
        data, reply = pickle.dumps(plain([os.path.abspath(model), settings, feeds]), 4), Path(folder, "reply")
        command = [os.environ["AGAINST_PYTHON"], "-c", ELSEWHERE, str(reply)]
        subprocess.run(command, input=data, cwd=Path(__file__).absolute().parent, check=True)
        return plain(pickle.loads(reply.read_bytes()), back=True)


def trusted(model: str, settings: dict[str, str]) -> Runner:
    """The reference, or the nearest thing to it in this process."""
    against = settings.get("against", run_model.REFERENCE)
    if against == "reference":
        evaluator = importlib.import_module("onnx.reference").ReferenceEvaluator(model)
        return lambda feeds: dict(zip(evaluator.output_names, evaluator.run(None, feeds)))
    other = {"providers": against} if against.endswith("ExecutionProvider") else {"level": "none"}
    runtime = importlib.import_module("run_ort") if against == "onnxruntime" else run_model
    return runtime.runner(model, {**settings, **other})  # type: ignore[no-any-return]


def tensors(results: Any, name: str = "") -> dict[str, Any]:
    """Every array among the outputs, also those in sequences and maps."""
    if isinstance(results, (list, dict)):
        found = {f"the length of {name}": np.asarray(len(results))} if name else {}
        for key, each in results.items() if isinstance(results, dict) else enumerate(results):
            found.update(tensors(each, f"{name}[{key!r}]" if name else repr(key)))
        return found
    return {name: np.asarray(results)} if results is not None and np.asarray(results).dtype.kind in "biufOU" else {}


def difference(actual: Any, expected: Any, errors: list[Any], quantised: bool, settings: dict[str, str]) -> Any:
    """The kind of difference, its description, and how many times it exceeds what is allowed. None if there is none.

    `errors` are pairs of results that differ by noise alone.
    """
    if any(one.shape != other.shape for one, other in errors):
        return None
    if actual.shape != expected.shape:
        kind = "shape" if actual.size and expected.size else "emptiness"
        return kind, f"the shape is {list(actual.shape)} instead of {list(expected.shape)}", 0.0
    errors = [(one.ravel(), other.ravel()) for one, other in errors if one.shape == expected.shape]
    actual, expected, dtype = actual.ravel(), expected.ravel(), actual.dtype
    in_steps = quantised and dtype.kind in "iu" and dtype.itemsize <= 2
    if dtype.kind != "f" and not in_steps:
        wrong = actual != expected
        unsteady = sum((one != other for one, other in errors), np.zeros(wrong.shape, bool))
        if dtype.kind in "iu" and "tolerance" in settings:
            wrong &= ~np.isclose(actual, expected, float(settings["tolerance"]), float(settings["tolerance"]))
        # Under a quantiser, noise that flips some elements might as well have flipped as many others.
        if (wrong & ~unsteady).sum() <= (2 * unsteady.sum() if quantised else 0):
            return None
        return "values", f"{actual[wrong & ~unsteady][0]} instead of {expected[wrong & ~unsteady][0]}", 0.0

    rtol, atol = (
        float(settings.get(f"{key}.{dtype.name}", settings.get(key, settings.get("tolerance", default))))
        for key, default in zip(("rtol", "atol"), TOLERANCES.get(dtype.name, (0, 0)))
    )
    actual, expected, noise = actual.astype("f8"), expected.astype("f8"), np.zeros(expected.shape)
    for one, other in errors:
        noise = np.maximum(noise, abs(one.astype("f8") - other.astype("f8")))
    sound = np.isfinite(expected) & np.isfinite(noise)
    if not sound.any():
        return None
    # A quantiser flips a few elements by chance, so each element is allowed the noise of the worst.
    noise = 2 * noise[sound].max() if quantised else 4 * (noise + noise[sound].mean())
    allowed = np.maximum(atol + rtol * abs(expected) + noise + in_steps, 1e-300)
    excess = np.where(sound & np.isfinite(actual), abs(actual - expected) / allowed, 0)
    if excess.max() > 1:
        at = excess.argmax()
        steps = f"{abs(actual[at] - expected[at]):.0f} steps of the quantiser, " if in_steps else ""
        said = f"{actual[at]:.6g} instead of {expected[at]:.6g}, {steps}{excess[at]:.3g} times the tolerance and noise"
        return "values", said, min(float(excess[at]), 1e300)
    lost = sound & ~np.isfinite(actual)
    return ("finiteness", f"{actual[lost][0]} instead of {expected[lost][0]:.6g}", 0.0) if lost.any() else None


def noise(model: str, feeds: Any, settings: dict[str, str], quantised: bool) -> Iterator[list[Any]]:
    """Batches of pairs of results that differ only as rounding makes them."""

    def run(data: bytes, values: Any) -> Any:
        # The neighbour lies beside the model, where its external data is. One that does not run tells nothing.
        folder = Path(model).parent if os.access(Path(model).parent, os.W_OK) else None
        with contextlib.suppress(Exception), tempfile.NamedTemporaryFile(suffix=".onnx", dir=folder) as file:
            Path(file.name).write_bytes(data)
            return tensors(trusted(file.name, settings)(values))
        return {}

    base = run(Path(model).read_bytes(), feeds)
    if quantised:
        yield [(base, run(noise_model.one_step_off(model), feeds))]
    for seed in range(3):
        yield [(base, run(*noise_model.nudged(model, feeds, seed, sign))) for sign in (1, -1)]


def differences(actual: Any, expected: Any, noises: Iterator[list[Any]], quantised: bool, settings: Any) -> Any:
    """Each output that differs. Noise takes further runs to measure, so it is measured only while there is doubt."""
    pairs: list[Any] = []
    while True:
        found = {}
        for name in (name for name in expected if name in actual):
            errors = [(one[name], other[name]) for one, other in pairs if name in one and name in other]
            found[name] = difference(actual[name], expected[name], errors, quantised, settings)
        found = {name: each for name, each in found.items() if each}
        clear = len(pairs) > 1 + 2 * quantised and any(excess > CLEAR_EXCESS for _, _, excess in found.values())
        more = next(noises, None) if found and not clear else None
        if more is None:
            return found
        pairs += more


def sides_of(settings: dict[str, str]) -> str:
    against = settings.get("against", run_model.REFERENCE)
    others = {"reference": "ONNX's evaluator", "onnxruntime": "ONNX Runtime", "release": "another release"}
    if "writes" in settings:
        return "rewritten and original"
    return (
        "optimised and unoptimised"
        if against == "unoptimised"
        else f"{run_model.NAME} and {others.get(against, against)}"
    )


def main(model: str, settings: dict[str, str], rewrite: list[str]) -> int:
    tested = settings.get("writes", model)
    if rewrite:
        tell("stage", name="rewrite")
        status = subprocess.call(rewrite)
        if status:
            return status if status > 0 else 128 - status
        tell("stage", name="rewritten")
        Path(tested).stat()
        settings = {"level": "none", **settings}
    tell("stage", name="load")
    run = run_model.runner(tested, settings)
    tell("stage", name="inputs")
    feeds = model_io.inputs(model, settings)
    tell("stage", name="run")
    actual = tensors(run(feeds))

    tell("stage", name="reference")
    elsewhere = settings.get("against") == "release"
    reference: Runner = partial(on_other_release, model, settings) if elsewhere else trusted(model, settings)
    expected, data = tensors(reference(feeds)), Path(tested).read_bytes()
    if noise_model.may_be_random(data) and differences(actual, expected, iter(()), False, settings):
        repeat = trusted(model, settings) if elsewhere else reference
        first = tensors(repeat(feeds))
        for again in (tensors(repeat(feeds)) for _ in range(RANDOM_REPEATS)):
            for name in differences(again, first, iter(()), False, {"tolerance": "0"}):
                if expected.pop(name, None) is not None:
                    print(f"{name} is random, and is not compared.")
            if not expected:
                break
    quantised = noise_model.is_quantised(data)

    def shortcuts() -> Iterator[list[Any]]:
        """A runtime may trade accuracy for speed on purpose. What that changes is noise too."""
        if run_model.EXACT and (quantised or b"DequantizeLinear" in data):
            yield [(actual, tensors(run_model.runner(tested, {**run_model.EXACT, **settings})(feeds)))]

    tell("stage", name="comparison")
    noises = itertools.chain(shortcuts(), noise(tested, feeds, settings, quantised))
    found = differences(actual, expected, noises if settings.get("noise") != "0" else iter(()), quantised, settings)
    for name, (kind, said, excess) in sorted(found.items(), key=lambda each: (KINDS.index(each[1][0]), -each[1][2])):
        print(f"Wrong result: {sides_of(settings)} results differ in {name}: {said}")
        tell("difference", sides=sides_of(settings), detail=f"{name}: {said}", excess=excess, how=kind)
    return int(bool(found))


if __name__ == "__main__":
    np.seterr(all="ignore")
    words = list(itertools.takewhile(lambda word: "=" in word, sys.argv[2:]))
    sys.exit(main(sys.argv[1], dict(word.split("=", 1) for word in words), sys.argv[2 + len(words) :]))

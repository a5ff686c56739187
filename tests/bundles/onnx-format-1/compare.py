"""Compare results with a reference: compare.py MODEL [against=...] [rtol=R] [atol=A] [settings of run_model.py]

The reference is the unoptimised run, a provider, `reference` (ONNX's evaluator) or `release` ($REFERENCE_PYTHON's).
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
from typing import Any, Callable

import numpy as np
from run_model import inputs, load  # type: ignore[import-not-found]

TOLERANCES = {"float16": (5e-2, 1e-2), "float32": (1e-2, 1e-3), "float64": (1e-3, 1e-4)}  # relative, absolute
ELSEWHERE = """import pickle, sys, numpy, run_model
feeds = {name: numpy.array(*value) for name, value in pickle.load(sys.stdin.buffer).items()}
results = run_model.load(sys.argv[1], {}).run(None, feeds)
pickle.dump([(r.tolist(), r.dtype.str) for r in map(numpy.asarray, results)], sys.stdout.buffer, 4)"""


def reference(model: str, settings: dict[str, str]) -> Callable[[Any, dict[str, Any]], Any]:
    def elsewhere(_: None, feeds: dict[str, Any]) -> Any:  # plain lists, since pickled arrays need the same NumPy
        data = pickle.dumps({name: (value.tolist(), value.dtype.str) for name, value in feeds.items()}, 4)
        command = [os.environ["REFERENCE_PYTHON"], "-c", ELSEWHERE, os.path.abspath(model)]
        reply = subprocess.check_output(command, input=data, cwd=os.path.dirname(os.path.abspath(__file__)))
        return [np.array(*result) for result in pickle.loads(reply)]

    against = settings.get("against", "unoptimised")
    if against == "release":
        return elsewhere
    if against == "reference":
        from onnx.reference import ReferenceEvaluator

        return ReferenceEvaluator(model).run
    other = {"level": "none"} if against == "unoptimised" else {"providers": against}
    return load(model, {**settings, **other}).run  # type: ignore[no-any-return]


def difference(actual: Any, expected: Any, nudged: Any, settings: dict[str, str]) -> str | None:
    actual, expected, nudged = map(np.asarray, (actual, expected, nudged))
    if actual.shape != expected.shape:
        kind = "shape" if actual.size and expected.size else "emptiness"
        return f"{kind}: {list(actual.shape)} instead of {list(expected.shape)}"
    nudged = nudged if nudged.shape == expected.shape else expected
    if actual.dtype.kind != "f":
        wrong = (actual != expected) & (nudged == expected)
        return f"values: {actual[wrong][0]} instead of {expected[wrong][0]}" if wrong.any() else None
    dtype = actual.dtype.name
    rtol, atol = (
        float(settings.get(f"{key}.{dtype}", settings.get(key, default)))
        for key, default in zip(("rtol", "atol"), TOLERANCES[dtype])
    )
    actual, expected, nudged = (each.astype(np.float64).ravel() for each in (actual, expected, nudged))
    sound = np.isfinite(expected) & np.isfinite(nudged)
    allowed = atol + rtol * abs(expected) + 4 * abs(nudged - expected)
    excess = np.where(sound & np.isfinite(actual), abs(actual - expected) / np.maximum(allowed, 1e-300), 0)
    if excess.size and excess.max() > 1:
        at = excess.argmax()
        return f"values: {actual[at]:.6g} instead of {expected[at]:.6g}, {excess[at]:.3g} times the tolerance"
    lost = sound & ~np.isfinite(actual)
    return f"finiteness: {actual[lost][0]} instead of {expected[lost][0]:.6g}" if lost.any() else None


def nudge(value: Any) -> Any:
    """Off by a rounding error. Whatever that changes in the result is noise, however large."""
    if getattr(value, "dtype", np.dtype(object)).kind != "f":
        return value
    signs = np.random.default_rng(0).choice([-2, 2], value.shape)
    return np.asarray(value * (1 + signs * np.finfo(value.dtype).eps), value.dtype)


def main(model: str, settings: dict[str, str]) -> int:
    session = load(model, settings)
    feeds = inputs(model, session)
    results = session.run(None, feeds)
    run, status = reference(model, settings), 0
    nudged = {name: nudge(value) for name, value in feeds.items()}
    for output, *values in zip(session.get_outputs(), results, run(None, feeds), run(None, nudged)):
        if output.type.startswith("tensor") and (found := difference(*values, settings=settings)):  # type: ignore[misc]
            print(f"Wrong result against {settings.get('against', 'unoptimised')} in {output.name!r}, {found}")
            status = 1
    return status


if __name__ == "__main__":
    np.seterr(all="ignore")
    sys.exit(main(sys.argv[1], dict(word.split("=", 1) for word in sys.argv[2:])))

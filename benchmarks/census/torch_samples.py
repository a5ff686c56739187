"""torch_samples.py SEED: compile PyTorch's own samples of its ops, and leave each script that fails as failing-*.py."""

import runpy
import sys
from pathlib import Path
from random import Random
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db

SCRIPTS, CALLS, MOST_ELEMENTS = 40, 8, 150
# Inductor's C++ takes most of the time. The other back end stops after the same tracing and decompositions.
BACKENDS = ("inductor", *["aot_eager_decomp_partition"] * 19)
DTYPES = (torch.float32, torch.float64, torch.bfloat16, torch.int64, torch.uint8, torch.bool, torch.complex64)
SCRIPT = """\
from math import inf, nan

import torch

inputs = [
    {inputs}
]


def model(x):
    return [
        {calls}
    ]


actual = torch.compile(model, {options})([each.clone() for each in inputs])
torch.testing.assert_close(actual, model(inputs), rtol=0.1, atol=0.1, equal_nan=True)
"""


def spelt(value: Any, inputs: list[str]) -> str:
    """The value as an expression. Its tensors are added to the inputs."""
    if isinstance(value, torch.Tensor):
        if value.numel() > MOST_ELEMENTS:
            raise ValueError("It is too large to write out.")
        inputs.append(f"torch.tensor({value.flatten().tolist()}, dtype={value.dtype}).reshape({list(value.shape)})")
        return f"x[{len(inputs) - 1}]"
    if isinstance(value, list | tuple):
        return f"({''.join(f'{spelt(each, inputs)}, ' for each in value)})"
    return repr(value)


def call(random: Random, inputs: list[str]) -> str:
    """A call that eager mode accepts, and whose result does not depend on chance or on what lay in memory."""
    while True:
        op, more = random.choice(op_db), inputs.copy()
        if "empty" in op.name or op.has_nondeterministic_output:
            continue
        try:
            sample = random.choice(list(op.sample_inputs("cpu", random.choice(DTYPES))))
            words = [spelt(each, more) for each in (sample.input, *sample.args)]
            words += [f"{name}={spelt(each, more)}" for name, each in sample.kwargs.items()]
            text, names = f"torch.{op.name}({', '.join(words)})", {"torch": torch, "inf": torch.inf, "nan": torch.nan}
            before = torch.get_rng_state()
            eval(text, {**names, "x": [eval(each, names) for each in more]})
        except Exception:  # The op lacks this type, or has no such name in the module `torch`.
            continue
        if torch.equal(before, torch.get_rng_state()):
            inputs[:] = more
            return text


def main(seed: str) -> None:
    random = Random(seed)
    for number in range(SCRIPTS):
        inputs: list[str] = []
        calls = ",\n        ".join(call(random, inputs) for _ in range(CALLS))
        script = Path(f"failing-{seed}-{number}.py")
        options = f'backend="{random.choice(BACKENDS)}", dynamic={random.random() < 0.5}'
        script.write_text(SCRIPT.format(inputs=",\n    ".join(inputs), calls=calls, options=options))
        torch.compiler.reset()
        try:
            runpy.run_path(str(script))
        except Exception:  # The script stays, as it does after a crash.
            continue
        script.unlink()


if __name__ == "__main__":
    main(sys.argv[1])

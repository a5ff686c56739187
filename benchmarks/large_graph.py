"""Shrink generated Mirage scripts of 2,000 ops, and count the calls.

usage: python benchmarks/large_graph.py MIRAGE_PYTHON

MIRAGE_PYTHON has Mirage 0.2.2, whose search aborts on `square` inside a threadblock graph. In the first script that is
the only op of its kind. In the second, three layers have it, so that the guess at a rare op fails and halving must do.
"""

import os
import sys
import tempfile
from pathlib import Path

import reducer

LAYERS = 200  # Each layer has ten ops.
SCRIPT = """import mirage as mi

g = mi.new_kernel_graph()
x = g.new_input(dims=(16, 64), dtype=mi.float16)
for layer in range({layers}):
    w = g.new_input(dims=(64, 64), dtype=mi.float16)
    tb = mi.new_threadblock_graph((2, 1, 1), (128, 1, 1), 2, 64)
    total = tb.forloop_accum(tb.matmul(tb.new_input(x, (-1, -1, -1), 1), tb.new_input(w, (1, -1, -1), 0)))
    tb.new_output(tb.square(total) if layer in {faulty} else tb.silu(total), (1, -1, -1))
    x = g.add(x, g.exp(g.customized([x, w], tb)[0]))
g.mark_output(x)
g.superoptimize(config="mlp", franges=[2, 4])
"""


def main(python: str) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    for faulty in ([137], [61, 137, 170]):
        with tempfile.TemporaryDirectory() as folder:
            script = Path(folder, "model.py")
            script.write_text(SCRIPT.format(layers=LAYERS, faulty=faulty))
            report = reducer.shrink(script, python=python, output=Path(folder, "bundle"), jobs=2)
        print(
            f"{10 * LAYERS + 2} ops, {len(faulty)} at fault -> {report.after.units} ops, {report.status}, "
            f"{report.calls} calls, {report.seconds:.0f} s: {report.signature.summary}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Counts false alarms: healthy models are trained and run under the comparison of torch.compile with eager mode.

usage: python benchmarks/healthy_torch.py PYTHON [--device cuda] [--jobs N]
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

DRIVER = Path(__file__).parent.parent / "oracles/torch/drivers/compare_eager.py"
# Each model has the shape of its input. Several are here for a way in which rounding is amplified or hidden.
MODELS = {
    "mlp": ("nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.LayerNorm(256), nn.Linear(256, 10))", (32, 64)),
    "convolution": (
        "nn.Sequential(nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(16, 8, 3))",
        (4, 3, 24, 24),
    ),
    "encoder": ("nn.TransformerEncoderLayer(64, 4, 128, dropout=0.0, batch_first=True)", (4, 24, 64)),
    "dropout": ("nn.Sequential(nn.Linear(64, 64), nn.Dropout(0.3), nn.SiLU(), nn.Linear(64, 8))", (32, 64)),
    "upsampling": (
        "nn.Sequential(nn.Conv2d(4, 8, 1), nn.GroupNorm(2, 8), nn.Upsample(scale_factor=2, mode='bilinear'))",
        (2, 4, 12, 12),
    ),
    "recurrence": ("After(lambda y: functools.reduce(lambda h, x: (h * 1.5 + x).tanh(), y.unbind(1)))", (8, 12, 64)),
    "routing": ("After(lambda y: y.gather(-1, y.softmax(-1).topk(2).indices.flip(0)))", (256, 64)),
    "quantiser": ("After(lambda y: y + ((y * 7).round().clamp(-8, 7) / 7 - y).detach())", (128, 64)),
    "long sum": ("After(lambda y: (y.sum(), y.var(), y.flatten().cumsum(0)[-1], y.logsumexp(0).mean()))", (8192, 64)),
    "masked attention": (
        "After(lambda y: (y @ y.mT).masked_fill(y.new_ones(32, 32).triu(1).bool(), -torch.inf).softmax(-1) @ y)",
        (4, 32, 64),
    ),
    "cancellation": (
        "After(lambda y: ((y + 100).square().mean(-1) - (y + 100).mean(-1).square(), y / y.sum()))",
        (16, 64),
    ),
    "choice": ("After(lambda y: (y.argmax(-1), (y * 1.1 > 0.3).sum(), y.sort().values, y.exp().max()))", (512, 64)),
}
SCRIPT = """\
import functools

import torch
from torch import nn


class After(nn.Linear):
    def __init__(self, function):
        super().__init__(64, 64)
        self.function = function

    def forward(self, x):
        return self.function(super().forward(x))


torch.manual_seed(0)
model = {model}.to("{device}", torch.{dtype})
compiled, optimizer = torch.compile(model), torch.optim.SGD(model.parameters(), 1e-4)
for step in range(4):
    results = compiled(torch.randn({shape}).to("{device}", torch.{dtype}))
    optimizer.zero_grad()
    sum(each.float().mean() for each in (results if isinstance(results, tuple) else [results])).backward()
    optimizer.step()
with torch.no_grad():
    model.eval()
    compiled(torch.randn({shape}).to("{device}", torch.{dtype}))
"""


def measure(python: str, device: str, name: str, dtype: str) -> Counter[str]:
    model, shape = MODELS[name]
    with tempfile.TemporaryDirectory() as folder:
        script, records = Path(folder, "script.py"), Path(folder, "records")
        script.write_text(SCRIPT.format(model=model, shape=shape, dtype=dtype, device=device))
        records.touch()
        env = {**os.environ, "REDUCER_RECORDS": str(records), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        run = subprocess.run([python, DRIVER, script], env=env, capture_output=True, text=True)
        told = Counter(json.loads(line)["kind"] for line in records.read_text().splitlines())
    told["broken"] = bool(run.returncode and not told["difference"])
    said = run.stderr.strip().rpartition("\n")[2] if run.returncode else "agrees"
    print(f"{name:17} {dtype:9} {told['compared']} calls compared, {told['not compared']} not: {said}", flush=True)
    return told


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    scripts = list(product(MODELS, ("float32", "bfloat16")))
    with ThreadPoolExecutor(options.jobs) as pool:
        total = sum(pool.map(lambda each: measure(options.python, options.device, *each), scripts), Counter[str]())
    print(f"{len(scripts)} scripts, {total['compared']} calls compared, {total['difference']} false alarms", end="")
    print(f", {total['broken']} scripts failed for another reason")


if __name__ == "__main__":
    main()

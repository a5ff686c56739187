"""The comparison with eager mode, against back ends with planted faults and back ends that only round differently."""

import json
import subprocess

from reducer.oracles.common import drivers

TRIALS = """import json, torch, compare_eager

found = {}

def checked(back_end, module, compile):
    comparison = compare_eager.Comparison(module, True, None)
    return comparison.checked(compile(), lambda finding, _: finding.verdict.differs and found.update({trial: finding.part}))

compare_eager.around_back_ends(checked)

def widened(module, _):
    return lambda *inputs: [y.to(inputs[0].dtype) for y in module(*(x.double() for x in inputs))]

def then(change):
    return lambda module, _: lambda *inputs: [change(y) for y in module(*inputs)]

def on_copies(module, _):
    return lambda *inputs: module(*(x.clone() for x in inputs))

def reseeded(module, _):
    return lambda *inputs: (torch.rand(1), module(*inputs))[1]

x = torch.randn(64, 64, generator=torch.Generator().manual_seed(0))
for trial, (function, back_end, value) in {
    "cancellation": (lambda x: (x + 1000).square().mean(0) - (x + 1000).mean(0).square(), widened, x),
    "rounding to steps": (lambda x: (x * 7.3).round() @ x, widened, x.bfloat16()),
    "overflow": (lambda x: (x * 300).square() / 300, widened, x.half()),
    "dropout": (lambda x: torch.dropout(x, 0.5, True), reseeded, x),
    "unwritten memory": (lambda x: torch.empty_like(x), then(torch.ones_like), x),
    "one percent": (lambda x: x.softmax(0), then(lambda y: y * 1.01), x),
    "half in bfloat16": (lambda x: x.tanh(), then(lambda y: y / 2), x.bfloat16()),
    "beside a mask": (lambda x: x.masked_fill(x > 1, -3e38), then(lambda y: y + 0.1), x),
    "lost write": (lambda x: x.add_(1).sum(), on_copies, x.clone()),
    "gradient": (lambda x: x.sin(), then(lambda y: 2 * y - y.detach()), x.clone().requires_grad_()),
}.items():
    torch.manual_seed(0)
    torch.compile(function, backend=back_end)(value)
after = torch.rand(1).item()
torch.manual_seed(0)
print(json.dumps([found, after == torch.rand(1).item()]))
"""


def test_faults_are_found_and_rounding_is_not(tmp_path, python):
    for name, data in drivers.files("torch/compare_eager.py").items():
        (tmp_path / name).write_bytes(data)
    done = subprocess.run([python, "-c", TRIALS], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found, random_numbers_are_untouched = json.loads(done.stdout)
    assert random_numbers_are_untouched
    assert found == {
        "one percent": "output",
        "half in bfloat16": "output",
        "beside a mask": "output",
        "lost write": "input",
        "gradient": "gradient",
    }

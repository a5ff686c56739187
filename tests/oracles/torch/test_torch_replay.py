"""A captured graph is written as a script that fails as the program did. One fork server serves all these programs."""

from types import SimpleNamespace

import pytest
from reducer.oracles.torch.events import Events
from reducer.oracles.torch.launchers import as_one_process
from reducer.strategies.python.passes.captured import Captured, list_guesses
from reducer.strategies.python.passes.failing_lines import cut_to
from reducer.strategies.python.replay import Replay
from reducer.strategies.python.script import Script

from reducer.contracts import INPUT, PYTHON, Case, Command, Options, Run, matches
from reducer.contracts.graphs import Graph, Node
from reducer.diagnosis.request import make_request
from reducer.diagnosis.workbench import workbench

PENALTY = """import torch
torch._functorch.config.donated_buffer = False
critic = torch.compile(lambda x, w: ((x @ w).tanh()[..., 1:] * x.size(0), (x > 0) & (x < 1)), backend="aot_eager")
for rows in 4, 6:
    x = torch.randn(rows, 3, requires_grad=True)
    with torch.autocast("cpu"):
        score = critic(x, torch.randn(5, 3).t())[0].sum()
    (slope,) = torch.autograd.grad(score, x, create_graph=rows == 6)
slope.norm().backward()
"""
POSITIONS = """import torch
model = torch.nn.Sequential(torch.nn.Embedding(12, 4), torch.nn.Linear(4, 4))
for length in 10, 20:
    model(torch.arange(length)).sum().backward()
"""
CHECKPOINTED = """import torch
from torch.utils.checkpoint import checkpoint
def block(x, scale):
    return (x * scale).detach().flatten()[:0].cummin(1).values.sum() + x.sin()
net = torch.compile(lambda x, scale: checkpoint(block, x.cos(), scale, use_reentrant=False), dynamic=True)
net(torch.ones(2, 3, requires_grad=True), 0.5)
"""
# The planted back end's code dies on a large index, which no stand-in for the values would have.
DIES_RUNNING = """import os, signal, torch
def fragile(module, _):
    return lambda index: os.kill(os.getpid(), signal.SIGSEGV) if index.max() > 40 else module(index)
double = torch.compile(lambda index: index * 2, backend=fragile)
for step in range(10):
    double(torch.tensor([step, 6 * step]))
"""
TOO_STRICT = """import torch
widened = lambda module, _: lambda x: [y.float() for y in module(x.double())]
wave, x = lambda x: (x * x).sin(), torch.linspace(0.1, 9, 99)
assert torch.equal(torch.compile(wave, backend=widened)(x), wave(x))
"""
CONTROL_FLOW = """import torch
def choose(x, y):
    inner = lambda x: torch.cond(x.max() > 1, lambda: x[:0].cummin(1).values.sum() + x, lambda: x + y)
    return torch.cond(x.sum() > 0, inner, lambda x: x * 2, [x.flatten()]).sin()
torch.compile(choose, fullgraph=True)(torch.ones(2, 3), torch.ones(6))
"""
LOOPS = """import torch
from torch._higher_order_ops.map import map
def loops(x, y):
    (grown,) = torch.while_loop(lambda a: a.sum() < 99, lambda a: (a + y,), (x,))
    return map(lambda row, b: row + b, grown, y).flatten()[:0].cummin(1).values
torch.compile(loops, fullgraph=True)(torch.ones(4, 3), torch.ones(3))
"""
FLEX_ATTENTION = """import torch
from torch.nn.attention.flex_attention import create_block_mask, flex_attention
q, document, slope = torch.randn(1, 2, 128, 16, dtype=torch.float64), torch.arange(128) // 50, torch.ones(2)
mask = create_block_mask(lambda b, h, i, j: document[i] == document[j], 1, 1, 128, 128, device="cpu")
torch.compile(flex_attention)(q, q + 1, q + 2, lambda score, b, h, i, j: score + slope[h] * (i - j), mask)
"""
# The planted back end's code fails when it is called again, as CUDA graphs can when they are recorded.
SECOND_CALL = """import torch
def tiring(module, _):
    left = [module]
    return lambda x: left.pop()(x)
double = torch.compile(lambda x: x * 2, backend=tiring)
for step in range(10):
    double(torch.ones(2))
"""
GROWN = "import torch\ntorch.nn.Linear(4096, 4096)\n"


@pytest.fixture(scope="module")
def bench(tmp_path_factory, python):
    path = tmp_path_factory.mktemp("torch") / "input.py"
    path.write_text(PENALTY)
    with workbench(make_request(path, None, Options(python=python, jobs=1))) as bench:
        yield bench


def begun(bench, text):
    """A fresh oracle learns how this program fails."""
    bench.oracle.__init__(bench.request, bench.calls.run)
    case = bench.case.with_program(Script(text))
    run = bench.calls.run(bench.oracle.first_job(case))
    bench.oracle.begin(case, signature := bench.criterion.read(run), run)
    assert not run.told("misfit")
    return case, signature


def replayed(bench, text, marks=False):
    """The script of the program's failing graph, which must fail alike."""
    oracle, (case, signature) = bench.oracle, begun(bench, text)
    graph = next(oracle.graphs(case))
    replay = Replay(graph, frozenset(node.name for node in graph.nodes), marks=marks)
    again = bench.calls.run(oracle.job(case.with_program(Script(replay.source)).with_command(data=replay.files)))
    assert matches(signature, bench.criterion.read(again)), again.output
    return replay.source


def test_a_recompiled_graph_keeps_its_sizes_flags_autocast_and_double_backward(bench):
    source = replayed(bench, PENALTY, marks=True)
    wanted = (
        "maybe_mark_dynamic(x, 0)",
        "x.size(0)",
        "donated_buffer = False",
        "autocast",
        "create_graph",
        "as_strided",
    )
    assert [word for word in wanted if word not in source] == []


def test_the_nodes_of_a_checkpoint_are_written_out_and_a_varying_float_is_a_float(bench):
    source = replayed(bench, CHECKPOINTED)
    assert ".cummin(1)" in source and "0.5" in source and ".item()" not in source


def test_the_branches_of_control_flow_are_written_as_functions(bench):
    source = replayed(bench, CONTROL_FLOW)
    assert source.count("higher_order.cond(") == 2 and ".cummin(1)" in source


def test_loops_are_written_with_their_bodies(bench):
    source = replayed(bench, LOOPS)
    assert "higher_order.while_loop(" in source and "higher_order.map_impl(" in source


def test_flex_attention_is_written_as_its_public_function_with_what_its_mods_read(bench):
    source = replayed(bench, FLEX_ATTENTION)
    assert "= flex_attention(" in source and "score_mod=" in source and source.count("def ") == 3


def test_a_graph_is_called_as_often_as_it_took_to_fail(bench):
    graph = next(bench.oracle.graphs(begun(bench, SECOND_CALL)[0]))
    assert "for _ in range(2):" in Replay(graph, frozenset(node.name for node in graph.nodes)).source


def test_a_failure_in_eager_mode_ends_at_its_op_and_a_grown_model_is_refused(bench):
    source = replayed(bench, POSITIONS)
    assert "embedding(" in source and "linear" not in source.lower()
    assert "has grown" in bench.calls.run(bench.oracle.job(bench.case.with_program(Script(GROWN)))).output


def test_the_values_of_the_call_that_kills_compiled_code_are_recorded(bench):
    case, _ = begun(bench, DIES_RUNNING)
    graph = next(bench.oracle.graphs(case))
    assert graph.fails_running and graph.nodes[0].values[-1] == "torch.tensor([7, 42])"


def test_a_check_that_only_rounding_fails_is_called_too_strict(bench):
    case, signature = begun(bench, TOO_STRICT)
    assert "too strict" in bench.oracle.findings(case, SimpleNamespace(target=signature)).user_fault


@pytest.mark.parametrize(("peaks", "is_used"), [([0, 0], False), ([0, 512], True), ([], True)])
def test_a_gpu_that_was_only_opened_is_not_taken_for_used(peaks, is_used):
    records = ({"kind": "gpu"}, *({"kind": "gpu", "peak": peak} for peak in peaks))
    assert Events(Run(1, "", 0, records=records)).uses_gpu == is_used


def test_a_launcher_gives_way_to_one_process_with_the_scripts_own_arguments():
    one = as_one_process(Command((PYTHON, "-m", "torch.distributed.run", "--nproc-per-node", "8", INPUT, "--lr", "1")))
    assert one.words == (PYTHON, INPUT, "--lr", "1") and one.env["WORLD_SIZE"] == "1"
    assert as_one_process(Command((PYTHON, INPUT))) is None


def test_functions_are_cut_down_to_the_failing_lines_and_what_they_read():
    text = """def inner(x, flag):
    unrelated = x.sin()
    total = x.sum()
    for _ in range(2):
        if total > flag:
            print(unrelated)
        else:
            x = x + 1
    return x, x

def outer(x):
    first, second = inner(x, 1)
    return first

outer(None)
"""
    cut = cut_to(Script(text), {5, 12, 15}).text
    assert "total = x.sum()" in cut and "if total > flag:" in cut
    assert [word for word in ("unrelated", "else", "return", "first") if word in cut] == []


def test_a_crash_is_first_sought_at_its_suspect_and_then_ever_further_around_its_region():
    chain = [Node(f"n{at}", f"n{at - 1}.sin()" * bool(at), ("torch.ones(1)",)) for at in range(14)]
    graph = Graph(tuple(chain), ("n13",), suspects=("n2",), region=("n6", "n7"))
    case = Case(Captured(Replay(graph, frozenset()), "", Command((PYTHON, INPUT))), Command((PYTHON, INPUT)))
    guesses = [sorted(int(name[1:]) for name in names) for names, _ in list_guesses(case, None)]
    assert guesses == [[2], [6, 7], [5, 6, 7, 8], list(range(2, 12))]

"""Runs a script, and compares each graph that torch.compile builds with the same graph in eager mode.

usage: python compare_eager.py [--tolerance=T] SCRIPT [ARGUMENT...]

It compares the outputs, the inputs that the graph changes, and the gradients. It exits with status 1 at the first
difference that rounding cannot explain. To measure what rounding can explain, it runs the eager graph again and moves
every intermediate value by about its last digit.
"""

from __future__ import annotations

import contextlib
import json
import math
import operator
import os
import runpy
import sys
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import torch

FIRST_CALLS = 8  # So many calls of each graph are compared, and after them each call whose number is a power of two.
MARGIN = 5  # A difference counts when it is this many times the noise.
NOISY_RUNS, RANDOM_RUNS = 8, 32  # A graph that draws random numbers can repeat itself by chance, so it gets more runs.
LEAST_ERROR = {torch.float64: 1e-7, torch.float16: 4e-3, torch.bfloat16: 3e-2}  # Other types get LEAST_SINGLE_ERROR.
LEAST_SINGLE_ERROR = 1e-4
HALVES = (torch.float16, torch.bfloat16)
TF32_EPSILON = 2.0**-10
LARGEST_EXACT = 64  # Whole numbers up to this are taken to be exact, as they are in masks, counts and positions.
# These higher-order ops only call the graph that is their first argument.
WRAPPERS = ("tag_activation_checkpoint", "wrap_activation_checkpoint", "wrap", "invoke_subgraph")


class Difference(NamedTuple):
    part: str  # "output", "input" or "gradient"
    nodes: list[str]  # The nodes whose values or gradients differ.
    error: float
    noise: float

    def __str__(self) -> str:
        size = f"a relative {self.error:.3g}" if math.isfinite(self.error) else "a NaN, an infinity, a shape or a type"
        return f"the {self.part} `{self.nodes[0]}` differs by {size}, where rounding explains {self.noise:.2g}"


def tell(kind: str, **fields: Any) -> None:
    """Give the reducer a fact, if it is listening."""
    if os.environ.get("REDUCER_RECORDS"):
        with open(os.environ["REDUCER_RECORDS"], "a") as file:
            file.write(json.dumps({"kind": kind, **fields}) + "\n")


def copies(values: Sequence[Any], gradients: bool = False) -> list[Any]:
    """Copies that keep the strides, and that share memory wherever the originals do."""
    storages: dict[int, Any] = {}

    def copied(value: Any) -> Any:
        if isinstance(value, (int, float, torch.SymInt)):
            return value
        if type(value) not in (torch.Tensor, torch.nn.Parameter) or value.is_conj() or value.is_neg():
            raise TypeError(f"an input of type {type(value).__name__} cannot be copied")
        storage = value.untyped_storage()
        if storage.data_ptr() not in storages:
            storages[storage.data_ptr()] = storage.clone()
        new = torch.empty(0, dtype=value.dtype, device=value.device)
        new.set_(storages[storage.data_ptr()], value.storage_offset(), value.shape, value.stride())
        return new.requires_grad_(gradients and value.requires_grad)

    return [copied(value) for value in values]


def flattened(module: Any) -> Any:
    """A copy of a graph, in which the nodes of each activation checkpoint or nested region stand in its place."""
    graph = torch.fx.Graph()

    def copy_nodes(owner: Any, prefix: str, given: list[Any] | None) -> Any:
        made: dict[Any, Any] = {}
        for node in owner.graph.nodes:
            args = torch.fx.map_arg(node.args, made.get)
            name = (
                getattr(node.target, "__name__", "") if isinstance(node.target, torch._ops.HigherOrderOperator) else ""
            )
            if node.op == "output":
                return args[0]
            if node.op == "placeholder" and given is not None:
                made[node] = given.pop(0)
            elif name in WRAPPERS:
                path, operands = node.args[0].target, args[2 if name == "invoke_subgraph" else 1 :]
                made[node] = copy_nodes(owner.get_submodule(path), f"{prefix}{path}.", list(operands))
            elif node.target is operator.getitem and isinstance(args[0], (tuple, list)):
                made[node] = args[0][args[1]]
            else:
                made[node] = graph.node_copy(node, made.get)
                if node.op in ("get_attr", "call_module"):
                    made[node].target = prefix + node.target

    graph.output(copy_nodes(module, "", None))
    return torch.fx.GraphModule(module, graph)


def distance(value: Any, reference: Any, forgive_overflow: bool = False) -> float:
    """The largest error of an element, relative to that element plus a typical one."""
    if not isinstance(value, torch.Tensor) or not isinstance(reference, torch.Tensor):
        return 0.0
    if (value.shape, value.dtype) != (reference.shape, reference.dtype):
        return math.inf
    if not (value.is_floating_point() or value.is_complex()):
        return float(not torch.equal(value, reference))
    wide = torch.complex128 if value.is_complex() else torch.float64
    value, reference = value.detach().to(wide), reference.detach().to(wide)
    same = (value == reference) | (value.isnan() & reference.isnan())
    if forgive_overflow:
        same |= ~reference.isfinite()
    if same.all():
        return 0.0
    sizes = reference[reference.isfinite() & (reference != 0)].abs()
    errors = (value - reference).abs() / (reference.abs() + (sizes.median() if sizes.numel() else 1))
    return float(errors[~same].nan_to_num(math.inf, math.inf).max())


class Eager(torch.fx.Interpreter):  # type: ignore[misc]
    """Runs a graph node by node. A noisy run moves each result as another order of rounding might."""

    def __init__(self, module: Any, noisy: bool = False) -> None:
        super().__init__(module)
        self.noisy, self.has_halves = noisy, False

    def run_node(self, node: Any) -> Any:
        result = super().run_node(node)
        if node.op == "get_attr" and isinstance(result, torch.Tensor):
            return result.clone()  # The program's own constant must not be moved.
        for value in result if isinstance(result, (tuple, list)) else [result]:
            if isinstance(value, torch.Tensor) and node.op != "output":
                self.has_halves |= value.dtype in HALVES
                if self.noisy and value._base is None:
                    with contextlib.suppress(RuntimeError):  # Elements that share memory cannot be written.
                        self.move(value.data, str(getattr(node.target, "__name__", node.target)), node.op)
        return result

    def move(self, value: Any, target: str, op: str) -> None:
        if op != "placeholder" and "empty" in target:  # Such memory may hold anything.
            value.copy_(torch.rand(value.shape, device=value.device) * 100)
        elif value.is_complex():
            self.move(torch.view_as_real(value), target, op)
        elif value.is_floating_point():
            step = torch.finfo(value.dtype).eps * (4 if value.element_size() > 2 else 1)
            if value.dtype == torch.float32 and uses_tf32(value, target):
                step = TF32_EPSILON
            wide = value.double()
            exact = (wide == wide.round()) & (wide.abs() <= LARGEST_EXACT)
            moved = wide * (1 + step * (2 * torch.rand_like(wide) - 1))
            value.copy_(torch.where(exact | (moved.abs() > torch.finfo(value.dtype).max), wide, moved))


def uses_tf32(value: Any, target: str) -> bool:
    with contextlib.suppress(RuntimeError):  # torch refuses this question once its newer settings have been used.
        by_cudnn = value.is_cuda and "conv" in target and torch.backends.cudnn.allow_tf32
        return bool(torch.get_float32_matmul_precision() != "highest" or by_cudnn)
    return True


def random_state() -> list[Any]:
    return [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if torch.cuda.is_initialized() else [])]


@contextlib.contextmanager
def unnoticed(grad_enabled: bool) -> Iterator[None]:
    """Extra runs leave the program's random numbers alone, and stay out of its activation checkpoints."""
    devices = [torch.cuda.current_device()] if torch.cuda.is_initialized() else []
    hooks = torch.autograd.graph.saved_tensors_hooks(lambda saved: saved.detach(), lambda saved: saved)
    with torch.random.fork_rng(devices), torch.set_grad_enabled(grad_enabled), hooks:
        yield


class Comparison:
    """Compares the calls of one compiled graph. Make it before the back end runs, since that changes the graph."""

    def __init__(self, module: Any, gradients: bool, tolerance: float | None) -> None:
        self.module = flattened(module)
        self.gradients, self.tolerance, self.calls = gradients, tolerance, 0
        self.is_exact = True  # No result has differed so far, not even in its last digit.
        nodes = list(self.module.graph.nodes)
        self.inputs = [node.name for node in nodes if node.op == "placeholder"]
        self.outputs = [getattr(node, "name", "") for node in nodes[-1].args[0]]

    def checked(self, compiled: Any, report: Callable[[Difference, list[Any]], None]) -> Any:
        """The compiled graph with the comparison around it. `report` also gets the inputs of the call that differs."""

        def call(*arguments: Any) -> Any:
            self.calls += 1
            before, grad_enabled, found = None, torch.is_grad_enabled(), None
            if self.calls <= FIRST_CALLS or not self.calls & (self.calls - 1):
                with unless_impossible():
                    before = copies(arguments, gradients=True)
            outputs = compiled(*arguments)
            if before is not None:
                with unless_impossible(), unnoticed(grad_enabled):
                    found = self.in_values(before, [*outputs, *arguments])
                    if not found and self.gradients and any(getattr(each, "requires_grad", 0) for each in outputs):
                        found = self.in_gradients(before, compiled)
                    tell("compared", is_exact=self.is_exact)
                if found:
                    with unnoticed(grad_enabled):
                        report(found, before)
            return outputs

        return call

    def in_values(self, before: list[Any], got: list[Any]) -> Difference | None:
        def results(function: Any) -> list[Any]:
            arguments = copies(before)
            return [*function(*arguments), *arguments]

        labels = [("output", name) for name in self.outputs] + [("input", name) for name in self.inputs]
        return self.beyond_noise(results, got, labels)

    def in_gradients(self, before: list[Any], compiled: Any) -> Difference | None:
        def results(function: Any) -> list[Any]:
            arguments, seeded = copies(before, gradients=True), torch.Generator().manual_seed(0)
            outputs = [each for each in function(*arguments) if getattr(each, "requires_grad", False)]
            weights = [torch.randn(each.shape, generator=seeded, device="cpu").to(each) for each in outputs]
            leaves = [each for each in arguments if getattr(each, "requires_grad", False)]
            # The graph is retained so that the backward pass is compiled in a way that serves any later use.
            found = torch.autograd.grad(outputs, leaves, weights, retain_graph=True, allow_unused=True)
            return [torch.zeros_like(leaf) if each is None else each for leaf, each in zip(leaves, found)]

        names = [name for name, value in zip(self.inputs, before) if getattr(value, "requires_grad", False)]
        return self.beyond_noise(results, results(compiled), [("gradient", name) for name in names])

    def beyond_noise(self, results: Any, got: list[Any], labels: list[tuple[str, str]]) -> Difference | None:
        state, plain = random_state(), Eager(self.module)
        reference = results(plain.run)
        is_random = not all(map(torch.equal, state, random_state()))
        # Compiled code keeps half-precision intermediates in float32, so it may stay finite where eager overflows.
        errors = [distance(value, wanted, plain.has_halves) for value, wanted in zip(got, reference)]
        self.is_exact &= not any(errors)
        noise = {at: 0.0 for at, error in enumerate(errors) if error and error > self.least_error(reference[at])}
        for _ in range(RANDOM_RUNS if is_random else NOISY_RUNS):
            if noise:
                noisy = results(Eager(self.module, noisy=True).run)
                noise = {at: max(most, distance(noisy[at], reference[at])) for at, most in noise.items()}
                noise = {at: most for at, most in noise.items() if errors[at] > MARGIN * most}
        if not noise:
            return None
        first = min(noise)
        names = [labels[at][1] for at in noise if labels[at][0] == labels[first][0]]
        return Difference(labels[first][0], names, errors[first], noise[first])

    def least_error(self, reference: Any) -> float:
        return LEAST_ERROR.get(reference.dtype, LEAST_SINGLE_ERROR) if self.tolerance is None else self.tolerance


@contextlib.contextmanager
def unless_impossible() -> Iterator[None]:
    """A comparison that cannot be made is no verdict, and must not disturb the program."""
    try:
        yield
    except Exception as error:
        tell("not compared", why=f"{type(error).__name__}: {error}".partition("\n")[0][:200])


def around_back_ends(wrapper: Callable[[Any, Any, Any, Callable[[], Any]], Any]) -> None:
    """Have torch.compile call `wrapper(back_end, module, inputs, compile)` for each graph."""

    def wrapped(original: Any) -> Any:
        def call(self: Any, module: Any, inputs: Any, **options: Any) -> Any:
            return wrapper(self, module, inputs, lambda: original(self, module, inputs, **options))

        return call

    for kind in (torch._TorchCompileInductorWrapper, torch._TorchCompileWrapper):
        kind.__call__ = wrapped(kind.__call__)


def fail(difference: Difference, inputs: list[Any]) -> None:
    tell("difference", sides="compiled and eager", detail=str(difference))
    sys.stdout.flush()
    print(f"compiled and eager results differ: {difference}", file=sys.stderr, flush=True)
    os._exit(1)  # The program could catch an exception.


def main() -> None:
    tolerance = float(sys.argv.pop(1).partition("=")[2]) if sys.argv[1].startswith("--tolerance=") else None

    def compiled(back_end: Any, module: Any, inputs: Any, compile: Callable[[], Any]) -> Any:
        comparison = Comparison(module, True, tolerance)
        return comparison.checked(compile(), fail)

    around_back_ends(compiled)
    del sys.argv[0]
    if sys.argv[0] == "-m":
        del sys.argv[0]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    main()

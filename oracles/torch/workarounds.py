"""What a PyTorch maintainer would try first: a lighter back end, static sizes, a flag, or a subsystem switched off."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any

from reducer.contracts import Case, Culprit, Run

from ..common import drivers
from .drivers.vary import Change, Step

DRIVER = "vary.py"
# Each back end does all that the one before it does, and then more. These are the subsystems of CompilerBisector.
BACK_ENDS = {
    "eager": (),
    "aot_eager": (),
    "aot_eager_decomp_partition": ("decomposition",),
    "inductor": ("pre_grad_passes", "joint_graph_passes", "post_grad_passes", "cudagraphs", "lowerings"),
}
_FLAGS = (
    "torch._inductor.config.pattern_matcher = False",
    "torch._inductor.config.max_fusion_size = 1",
    "torch._inductor.config.inplace_buffers = False",
    "torch._inductor.config.layout_optimization = False",
    "torch._inductor.config.comprehensive_padding = False",
    "torch._inductor.config.emulate_precision_casts = True",
    "torch._inductor.config.fallback_random = True",
    "torch._inductor.config.cpp.simdlen = 1",
    "torch._functorch.config.donated_buffer = False",
    "torch._dynamo.config.capture_scalar_outputs = True",
    "torch._dynamo.config.capture_dynamic_output_shape_ops = True",
)
_NO_LIMIT = 10**9


def varied(case: Case[Any], change: Change) -> Case[Any]:
    python, *rest = case.command.words
    files = {**case.command.drivers, **drivers.files(f"torch/{DRIVER}")}
    return case.with_command(words=(python, DRIVER, change.encode(), *rest), drivers=files)


def changes() -> Iterator[tuple[str, Change]]:
    keywords = [*(f'backend="{name}"' for name in list(BACK_ENDS)[:-1]), "dynamic=False", "fullgraph=False"]
    yield from ((keyword, Change(keyword)) for keyword in keywords)
    yield from ((flag, Change(statement=flag)) for flag in _FLAGS)
    for subsystem in BACK_ENDS["inductor"]:
        name = f"TORCH_BISECT_BACKEND=inductor TORCH_BISECT_SUBSYSTEM={subsystem} TORCH_BISECT_MAX=-1"
        yield name, Change(subsystem=("inductor", subsystem, 0))


def culprit(case: Case[Any], run: Callable[[Case[Any]], Run]) -> Culprit | None:
    """The first back end that fails, then the subsystem without which it passes, then the step of that subsystem."""
    previous = None
    for back_end in BACK_ENDS:
        if not run(varied(case, Change(f'backend="{back_end}"'))).ok:
            break
        previous = back_end
    else:
        return None
    said = f'The first back end that fails is "{back_end}"' + (f', and "{previous}" passes.' if previous else ".")
    for subsystem in BACK_ENDS[back_end]:

        def limited(count: int, subsystem: str = subsystem) -> Run:
            return run(varied(case, Change(subsystem=(back_end, subsystem, count))))

        if limited(0).ok and not (whole := limited(_NO_LIMIT)).ok and (steps := Step.all_in(whole.records)):
            at = bisect_left(range(1, len(steps)), True, key=lambda count: not limited(count).ok)
            step = steps[at].name
            said += f" It passes without the subsystem {subsystem}, and fails once that reaches the step {step}."
            return Culprit(f"{back_end}: {subsystem}: {step}", previous, said)
    return Culprit(back_end, previous, said)

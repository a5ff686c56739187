"""Writes the settings under which a graph was compiled as source code."""

from __future__ import annotations

import contextlib
import importlib
import warnings
from typing import Any

import torch

from .probe_calls import Unwritable, literal

_CONFIGS = ("torch._dynamo.config", "torch._functorch.config", "torch._inductor.config")


def configuration() -> dict[str, str]:
    """Each of torch's settings that can be written down, as the statement that sets it."""
    found = {}
    for name in _CONFIGS:
        module = importlib.import_module(name)
        for key in module._config:
            with contextlib.suppress(Exception), warnings.catch_warnings():
                warnings.simplefilter("ignore")  # Reading a deprecated setting warns.
                found[f"{name}.{key}"] = f"{name}.{key} = {literal(getattr(module, key))}"
    for flag in ("allow_tf32", "benchmark", "deterministic", "enabled"):
        with contextlib.suppress(RuntimeError):
            found[flag] = f"torch.backends.cudnn.{flag} = {getattr(torch.backends.cudnn, flag)}"
    for setter, getter in (
        ("set_default_dtype", torch.get_default_dtype),
        ("set_float32_matmul_precision", torch.get_float32_matmul_precision),
        ("use_deterministic_algorithms", torch.are_deterministic_algorithms_enabled),
        ("set_num_threads", torch.get_num_threads),
    ):
        with contextlib.suppress(RuntimeError):
            found[setter] = f"torch.{setter}({literal(getter())})"
    return found


def settings_since(start: dict[str, str]) -> list[str]:
    changed = [statement for key, statement in configuration().items() if start.get(key) != statement]
    imports = [f"import {name}" for name in _CONFIGS if any(line.startswith(name) for line in changed)]
    return imports + changed


def contexts() -> list[str]:
    """The context managers that are in force."""
    found = ["torch.inference_mode()"] if torch.is_inference_mode_enabled() else []
    found = found or ["torch.no_grad()"] * (not torch.is_grad_enabled())
    for device in ("cpu", "cuda"):
        if torch.is_autocast_enabled(device):
            found.append(f'torch.autocast("{device}", {torch.get_autocast_dtype(device)})')
    return found


def compile_options(back_end: Any) -> dict[str, str]:
    """The keywords of the call of torch.compile that made this back end."""
    options = {"dynamic": back_end.dynamic, **getattr(back_end, "kwargs", {})}
    if back_end.compiler_name != "inductor":
        options["backend"] = back_end.compiler_name
    options["options"] = getattr(back_end, "config", None) or options.get("options")
    with contextlib.suppress(Exception):
        options["fullgraph"] = torch._dynamo.symbolic_convert.InstructionTranslator.current_tx().one_graph or None
    written = {}
    for key, value in options.items():
        with contextlib.suppress(Unwritable):
            written.update({} if value is None else {key: literal(value)})
    return written

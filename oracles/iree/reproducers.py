"""Turns the pipeline in one of IREE's crash reproducers into a command that its tools can run."""

import re

from reducer.contracts import INPUT

from ..mlir.shell import Stage

# IREE prints these options of its passes, but cannot read them back: a pointer, an empty value, or a path for dumps.
_UNREADABLE = re.compile(r"(?<=[{ ])(?:(?:target-registry|dump-[\w-]+-path)=[^ }]*|[\w-]+=(?=[ }])) *")
_OWN_PASS = re.compile(r"(?:^--|[(,] ?)(?:iree-|convert-torch-onnx-|torch-)")
_TARGETS = {"targetBackends": "--iree-hal-target-backends", "targetDevices": "--iree-hal-target-device"}


def readable(flag: str) -> str:
    return re.sub(r"\{ *\}", "", _UNREADABLE.sub("", flag))


def for_iree(stage: Stage) -> Stage:
    """A reproducer does not name its tool, so it was taken for one of `mlir-opt`. Its passes show whose it is.

    The pipeline of a whole compilation holds passes that `iree-opt` does not know, so that goes to `iree-compile`.
    """
    tool, *words = stage
    if tool != "mlir-opt" or not any(map(_OWN_PASS.search, words)):
        return stage
    chosen = re.findall(r"\b(targetBackends|targetDevices)=\{([^{}]+)\}", " ".join(words))
    if chosen and "iree-auto-input-conversion" in " ".join(words):
        flags = (f"{_TARGETS[key]}={each}" for key, names in chosen for each in names.split(","))
        return ("iree-compile", INPUT, *dict.fromkeys(flags))
    return ("iree-opt", *map(readable, words))

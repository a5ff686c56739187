"""Turns the command of a distributed launcher into that of one plain process."""

from dataclasses import replace
from pathlib import PurePosixPath

from reducer.contracts import INPUT, PYTHON, Command

_TOOLS = ("torchrun", "accelerate", "deepspeed")
_MODULES = ("torch.distributed.run", "torch.distributed.launch", "accelerate.commands.launch")
# Port 0 lets the system choose one, so that several candidates can run at once.
_ONLY_RANK = {
    **dict.fromkeys(("RANK", "LOCAL_RANK", "MASTER_PORT"), "0"),
    **dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), "1"),
    "MASTER_ADDR": "127.0.0.1",
}


def is_launcher(words: tuple[str, ...]) -> bool:
    return bool(words) and (PurePosixPath(words[0]).name in _TOOLS or any(word in _MODULES for word in words[1:3]))


def as_one_process(command: Command) -> Command | None:
    words = command.words
    script = next((at for at, word in enumerate(words) if INPUT in word), None)
    if not is_launcher(words) or script is None:
        return None
    return replace(command, words=(PYTHON, *words[script:]), env={**command.env, **_ONLY_RANK})

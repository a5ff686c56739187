"""`run.sh`. What is particular to this machine goes in `.local/env.sh`, which is not shared."""

import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from .. import plugins
from ..contracts import INPUT, PYTHON, Case, Command, Request
from ..contracts.options import AGAINST_PYTHON
from ..contracts.privacy import scrub

LOCAL_SETTINGS = ".local/env.sh"
_HEAD = """\
#!/bin/sh
# Runs the reproducer, and exits as the failure does. $PYTHON picks the toolchain.
case $PYTHON in /*) ;; */*) PYTHON=$PWD/$PYTHON ;; esac
cd -- "$(dirname -- "$0")" || exit 125
tools_of() {{ if [ -e "${{1%/*}}/../pyvenv.cfg" ] || [ -d "${{1%/*}}/../conda-meta" ]; then PATH=${{1%/*}}:$PATH; fi; }}
if [ -n "$PYTHON" ]; then tools_of "$PYTHON"; fi
if [ -f {local} ]; then . ./{local}; fi
export {fixed} PYTHONDONTWRITEBYTECODE=1
"""


def shareable(command: Command) -> Command:
    """The command without this machine's tool folder, private variables or home."""
    tool, *arguments = command.words
    words = (os.path.basename(tool) if os.path.isabs(tool) else tool, *map(scrub, arguments))
    env = {name: value for name, value in command.env.items() if scrub(value) == value}
    if any(map(os.path.isabs, env.get("PYTHONPATH", "").split(os.pathsep))):
        del env["PYTHONPATH"]
    return replace(command, words=words, env=env, wrapper=tuple(map(scrub, command.wrapper)))


def shell_line(words: tuple[str, ...] | list[str], name: str, python: str) -> str:
    def quote(word: str) -> str:
        if word == PYTHON:
            return python
        before, home, after = word.replace(INPUT, name).partition("~/")
        if home and (not before or before.endswith("=")):
            return f'{shlex.quote(before) if before else ""}"$HOME"/{shlex.quote(after)}'
        return shlex.quote(word.replace(INPUT, name))

    return " ".join(map(quote, words))


def files(case: Case[Any], request: Request) -> dict[str, bytes]:
    command, public, own = case.command, shareable(case.command), shlex.quote(request.python)
    lines = [f"export {name}={shlex.quote(value)}" for name, value in public.env.items()]
    if request.against_python:
        advice = "set it to a Python that has requirements-against.txt installed"
        lines.append(f'export {AGAINST_PYTHON}="${{{AGAINST_PYTHON}:?{advice}}}"')
    lines.append("exec " + shell_line(public.line, case.program.name, '"${PYTHON:-python3}"'))
    fixed = " ".join(f"{name}={shlex.quote(value)}" for name, value in plugins.fixed_variables().items())
    head = _HEAD.format(local=LOCAL_SETTINGS, fixed=fixed)

    local = [f"export {n}={shlex.quote(value)}" for n, value in command.env.items() if n not in public.env]
    local.append(f'if [ -z "$PYTHON" ] && [ -x {own} ]; then PYTHON={own}; tools_of {own}; fi')
    if request.against_python:
        other = shlex.quote(request.against_python)
        local.append(f'if [ -z "${AGAINST_PYTHON}" ]; then export {AGAINST_PYTHON}={other}; fi')
    if os.path.isabs(command.words[0]):
        local.append(f'PATH={shlex.quote(os.path.dirname(command.words[0]))}:"$PATH"')
    if not _only_home_differs(public, command):
        local.append("exec " + shell_line(command.line, case.program.name, '"$PYTHON"'))
        local[:0] = lines[: len(public.env)]
    texts = {"run.sh": head + "\n".join(lines) + "\n", LOCAL_SETTINGS: "\n".join(local) + "\n"}
    return {name: text.encode(errors="surrogateescape") for name, text in texts.items()}


def _only_home_differs(public: Command, command: Command) -> bool:
    pairs = zip((*public.wrapper, *public.words[1:]), (*command.wrapper, *command.words[1:]), strict=True)
    return all(own in (shared, shared.replace("~/", f"{Path.home()}/", 1)) for shared, own in pairs)

"""Reads a graph file, and decides in which form the command gets it."""

import json
import re
from dataclasses import replace
from pathlib import Path

from reducer.contracts import ReducerError, Request, read_text

from . import mirage_json, plain_json
from .fields import Malformed, expect
from .graph import MIRAGE, Call
from .program import COMPANION, Form, GraphProgram
from .script import DERIVED

LARGEST_FILE = 256 << 20  # Parsed JSON takes some ten times its size in memory.
DEFAULT_CAPABILITY = 80  # This is the oldest GPU that Mirage's transpiler supports.


def parse(path: Path) -> GraphProgram:
    if path.stat().st_size > LARGEST_FILE:
        raise ReducerError(f"{path} is over the limit of {LARGEST_FILE >> 20} MiB for a graph; split it.")
    try:
        document = json.loads(read_text(path))
        if not isinstance(document, list):
            return GraphProgram([plain_json.read(expect(document, dict, ""))], Form.PLAIN)
        form = Form.CHECKPOINT if mirage_json.is_checkpoint(document) else Form.MIRAGE
        return GraphProgram(mirage_json.read(document), form)
    except json.JSONDecodeError as error:
        raise ReducerError(
            f"{path} is not JSON: {error.msg.lower()} at line {error.lineno}, column {error.colno}."
        ) from None
    except (RecursionError, ValueError):
        raise ReducerError(f"{path} nests its JSON too deeply, or holds a number too long, to be a graph.") from None
    except Malformed as error:
        raise ReducerError(f"In {path}, {error}.") from None


def _calls(request: Request) -> tuple[Call, ...]:
    """Mirage's files do not say what failed on them. Graphs that a search has found go to the transpiler next."""
    name, target = request.options.settings.get("call", "transpile"), request.options.target
    if name == "superoptimize":
        return (Call(name),)
    if name != "transpile":
        raise ReducerError(f"--set call takes transpile or superoptimize, not {name!r}.")
    capability = re.fullmatch(r"cuda:(\d+)", target or f"cuda:{DEFAULT_CAPABILITY}")
    if not capability:
        raise ReducerError(f"--target takes a form such as cuda:90, not {target!r}.")
    return (Call("generate_cuda_program", {"target_cc": int(capability[1]), "input_strides": DERIVED}, function=True),)


def load_json(request: Request) -> GraphProgram:
    program, options = parse(request.input), request.options
    if not any(graph.ops for graph in program.graphs) and not request.words:
        raise ReducerError(f"{request.input} holds no ops.")
    if request.words or options.test or options.oracle not in (None, MIRAGE) or program.graph.dialect != MIRAGE:
        return program
    chosen = "call" in options.settings
    graphs = [
        graph if graph.calls and not chosen else replace(graph, calls=_calls(request)) for graph in program.graphs
    ]
    return GraphProgram(graphs, Form.SCRIPT)


def load_own_script(path: Path) -> GraphProgram | None:
    """A bundle's script is read from the graph beside it, unless one of the two has been edited."""
    try:
        companion = path.with_name(COMPANION)
        graphs = parse(companion).graphs if path.name == "repro.py" and companion.is_file() else ()
    except ReducerError:
        return None
    program = GraphProgram(graphs, Form.SCRIPT)
    return program if graphs and program.graph.dialect == MIRAGE and program.text == read_text(path) else None

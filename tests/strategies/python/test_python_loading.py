import json
import subprocess

import pytest
from reducer.strategies.python import loading
from reducer.strategies.python.loading import load

from reducer.contracts import ReducerError

CLEAN = 'name = "café"\nraise ValueError(name)\n'


def notebook(path, *cells):
    listed = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    path.write_text(json.dumps({"cells": [{"cell_type": "markdown", "source": ["# Title"]}, *listed]}))
    return path


@pytest.mark.parametrize(
    "name, data",
    [
        ("a.py", CLEAN.replace("\n", "\r\n").encode()),
        ("a.py", CLEAN.encode("utf-8-sig")),
        ("a.py", CLEAN.rstrip().encode()),
        ("É.PY", CLEAN.encode()),
    ],
)
def test_a_script_reads_alike_however_it_was_saved(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert load(tmp_path / name).files == {"repro.py": CLEAN.encode()}


@pytest.mark.parametrize(
    "name, data, message",
    [
        ("a.py", b"x = (\n", "syntax error on line 1"),
        ("a.py", b"return 1\n", "syntax error on line 1"),
        ("a.py", b"x = 'caf\xe9'\n", "not UTF-8"),
        ("a.py", b"x = " + b"1 + " * 300 + b"1\n", "nests deeper"),
        ("a.py", b"x = " + b"1 + " * 200_000 + b"1\n", "nests deeper"),
        ("a.py", b"x = 1\n" * 400_000, "over the limit"),
        ("a.ipynb", b"{", "not a Jupyter notebook"),
        ("a.ipynb", b'{"cells": []}', "no Python cell"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_sentence(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ReducerError, match=message):
        load(tmp_path / name)


def test_a_notebook_loses_its_magics_and_keeps_their_python(tmp_path):
    path = notebook(
        tmp_path / "a.ipynb",
        "!pip install \\\n  thing\n%load_ext autoreload\n%env MODE=it's on",
        "%%bash\necho no",
        "from __future__ import annotations",
        "%%time\nx = (7\n  % 4)\nif x:\n    %time y = x + 1\nlen?",
        "display(y, os.environ['MODE'])",
    )
    seen = []
    exec(load(path).text.replace("display = print", "pass"), {"display": lambda *values: seen.extend(values)})
    assert seen == [4, "it's on"]


def test_a_notebook_awaits_and_captures_commands_as_in_jupyter(tmp_path):
    path = notebook(
        tmp_path / "a.ipynb",
        "word = 'two'\nlines = !echo one; echo {word}",
        "import asyncio\nasync def later(x):\n    return await asyncio.sleep(0, x)\ntask = await later(asyncio.Event())",
        "async with asyncio.Lock():\n    task.set()\n    count = len(await later(lines))",
    )
    exec(load(path).text, names := {})
    assert (names["lines"], names["count"]) == (["one", "two"], 2)
    with pytest.raises(ReducerError, match="Only Jupyter knows"):
        load(notebook(tmp_path / "b.ipynb", "names = %who_ls"))


def test_a_notebook_brings_the_modules_that_it_writes(tmp_path):
    path = notebook(tmp_path / "a.ipynb", "%%writefile kernels.py\nSIZE = 3", "import kernels")
    assert load(path).files["repro/kernels.py"] == b"SIZE = 3\n"


def test_a_script_brings_only_the_modules_that_it_imports(tmp_path):
    (tmp_path / "pkg").mkdir()
    files = {"main.py": "import pkg.a\n", "pkg/__init__.py": "", "pkg/a.py": "from . import b\n", "pkg/b.py": "x = 1\n"}
    for name, text in {**files, "other.py": "y = 2\n"}.items():
        (tmp_path / name).write_text(text)
    program = load(tmp_path / "main.py")
    assert program.name == "repro/main.py"
    assert set(program.files) == {f"repro/{name}" for name in files}


def test_a_folder_leaves_out_environments_and_the_data_that_git_ignores(tmp_path, tool):
    subprocess.run([tool("git"), "init", "-q", tmp_path], check=True)
    kept = {
        ".gitignore": "build/\n*.log\n",
        "a.py": "x = 1\n",
        "old.py": "print 'two'\n",
        "data/big.bin": "0" * (2 << 20),
        "build/generated.py": "",
    }
    for name, text in {**kept, "build/b.o": "", "run.log": "", "env/pyvenv.cfg": "", "env/c.py": ""}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    files = load(tmp_path).files
    assert set(files) == {f"repro/{name}" for name in kept}
    assert not files["repro/data/big.bin"].is_relative_to(tmp_path)


def test_a_folder_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "MOST_FILES", 2)
    for name in "abc":
        (tmp_path / f"{name}.py").write_text("x = 1\n")
    with pytest.raises(ReducerError, match="over the limit of 2 files"):
        load(tmp_path)

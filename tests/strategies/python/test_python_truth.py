"""A result must have the input's bug, and be no worse a report than the input was."""

import subprocess
import sys

import pytest

import reducer

NOISY_MEAN = """import math
import random

def mean(values):
    return sum(values) / (len(values) - 1)

random.seed(7)
spare = [random.random() for _ in range(3)]
values = [random.random() + 1 for _ in range(50)]
tolerance = 1e-3
print("checking", len(spare))
assert math.isclose(mean(values), math.fsum(values) / 50, rel_tol=tolerance)
"""
DRAWN_ZERO = """import random
random.seed(2)
names = ["a", "b", "c"]
picked = random.randrange(9)
print(names)
1 / picked
"""
CACHE_FOLDER = """import json, os
os.makedirs("cache", exist_ok=True)
with open("cache/state", "w") as file:
    file.write("{")
json.load(open("cache/state"))
"""


def shrink(tmp_path, text, name="input", **options):
    (tmp_path / f"{name}.py").write_text(text)
    report = reducer.shrink(tmp_path / f"{name}.py", python=sys.executable, output=tmp_path / name, jobs=1, **options)
    assert report.status == "minimal"
    return report, (report.bundle / report.repro).read_text()


def test_a_failed_check_keeps_its_seed_its_tolerance_and_both_sides(tmp_path):
    _, text = shrink(tmp_path, NOISY_MEAN)
    assert "random.seed(7)" in text and "rel_tol=0.001" in text and "print" not in text
    assert " - 1" in text
    exec(text.replace(" - 1", ""), {})  # Mending the input's bug mends the result.


def test_a_failed_check_keeps_the_settings_of_precision(tmp_path):
    settings = "math.allow_tf32 = False\ndict(input_precision='ieee')\n"
    _, text = shrink(tmp_path, NOISY_MEAN.replace("tolerance = ", f"{settings}tolerance = "))
    assert "math.allow_tf32 = False" in text and "dict" not in text  # A keyword can still go with its whole call.


def test_a_crash_on_a_drawn_value_is_as_steady_as_the_input(tmp_path):
    report, text = shrink(tmp_path, DRAWN_ZERO)
    assert ("randrange" in text) <= ("seed(2)" in text) and report.rate_after == 1


def test_a_result_fails_alike_when_run_twice_in_one_folder(tmp_path):
    report, _ = shrink(tmp_path, CACHE_FOLDER)
    for _ in range(2):
        assert (
            "JSONDecodeError" in subprocess.run(["sh", report.bundle / "run.sh"], capture_output=True, text=True).stderr
        )


@pytest.mark.parametrize("text", ["import json;json.loads('')\n", "def f():f()\nf()\n", "[]+()\n"])
def test_a_result_is_never_larger_than_its_input(tmp_path, text):
    report, _ = shrink(tmp_path, text)
    assert report.after.bytes <= report.before.bytes


@pytest.mark.parametrize("text", [NOISY_MEAN, DRAWN_ZERO], ids=["check", "crash"])
def test_shrinking_a_minimal_result_again_gains_nothing(tmp_path, text):
    _, once = shrink(tmp_path, text)
    assert shrink(tmp_path, once, "again")[1] == once


def test_a_long_table_shrinks_by_halves(tmp_path):
    rows = "".join(f"    ({None if at == 333 else at}, 'n{at}'),\n" for at in range(500))
    report, text = shrink(tmp_path, f"TABLE = [\n{rows}]\nprint(sum(a for a, b in TABLE))\n")
    assert "None" in text and report.after.bytes < 80 and report.calls < 60


def test_a_script_of_many_functions_is_traced_in_one_run(tmp_path):
    functions = "".join(f"def f{at}(a):\n    return a + {at}\nr{at} = f{at}(1)\n" for at in range(1500))
    report, text = shrink(tmp_path, f"{functions}import json\njson.loads('{{')\n")
    assert text == 'import json\n\njson.loads("{")\n' and report.calls < 15


def test_a_project_finds_its_linked_and_ignored_modules_and_its_data(tmp_path, tool, monkeypatch):
    project, elsewhere = tmp_path / "project", tmp_path / "elsewhere"
    files = {
        elsewhere / "__init__.py": "def share(count):\n    return 1 / count\n",
        project / ".gitignore": "version.py\n",
        project / "version.py": "NUMBER = 3\n",
        project / "data/count.txt": "3\n",
        project
        / "main.py": "import linked, version\nlinked.share(int(open('data/count.txt').read()) - version.NUMBER)\n",
    }
    for path, text in files.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
    (project / "linked").symlink_to(elsewhere)
    subprocess.run([tool("git"), "init", "-q", project], check=True)
    monkeypatch.chdir(project)
    for given, command in ((project, [sys.executable, "{}/main.py"]), (project / "main.py", None)):
        report = reducer.shrink(given, command, python=sys.executable, output=tmp_path / f"{given.stem}.out", jobs=1)
        assert (report.bundle / report.repro).read_text() == "1 / 0\n"

"""reducer changes and removes only what it made, and follows no link."""

import contextlib
import json
import os
import random
import shutil
from pathlib import Path

import pytest
from support.standins import compiler, numbers, script

import reducer

PLACES = (
    *("issue.md", "crash.log", "requirements.txt", "repro.zip", "notes.txt", "data", "data/table.csv", "ir", "ir/mine"),
    *("other", "other/mine", "bisect/mine", ".local/env.sh", ".local/verdicts", ".local/staged", "reducer-backup/1"),
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    numbers(tmp_path / "in.txt", 6)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/table.csv").write_text("1,2\n")
    compiler(tmp_path, "line3", before="[ -s data/table.csv ] || exit 0")


def state(folder):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path(folder).rglob("*") if path.is_file()}


def contents(folder):
    walked = (Path(parent, name) for parent, folders, files in os.walk(folder) for name in folders + files)
    return [
        os.readlink(path).encode() if path.is_symlink() else path.read_bytes()
        for path in walked
        if path.is_symlink() or path.is_file()
    ]


COMMANDS = {
    "shrink": lambda bundle: reducer.shrink("in.txt", ["./cc.sh", "{}"], output=bundle),
    "go on": reducer.shrink,
    "explain": reducer.explain,
    "verify": reducer.verify,
    "triage": lambda bundle: reducer.triage("in.txt", ["./cc.sh", "{}"], output="bugs"),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("command", COMMANDS)
def test_whatever_the_user_put_in_a_bundle_or_behind_a_link_survives(tmp_path, command, seed):
    rng, [bug] = random.Random(f"{command}{seed}"), COMMANDS["triage"](None)
    bundle, outside, planted = Path(bug.bundle), tmp_path / "outside", []
    if command == "triage":  # Then it has work to do.
        report = bundle / "report.json"
        report.write_text(json.dumps(json.loads(report.read_text()) | {"status": "budget"}))
        os.utime("in.txt")
    for number, name in enumerate(sorted(rng.sample(PLACES, 7), reverse=True)):
        path, text = bundle / name, f"# mine {number}\n".encode()
        if path.is_dir() and any(text.startswith((b"# mine", b"/")) for text in contents(path)):
            continue
        shutil.rmtree(path, ignore_errors=True)
        path.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.startswith(".local/") or rng.random() < 0.5:
            for file in ("table.csv", "mine", "report.json"):
                (outside / f"{number}/{file}").parent.mkdir(parents=True, exist_ok=True)
                (outside / f"{number}/{file}").write_bytes(text)
            path.symlink_to(outside / (f"{number}/mine" if "." in path.name or "verd" in name else str(number)))
        else:
            path.write_bytes(text)
            planted.append(text)
    before = state(outside), state("data")
    with contextlib.suppress(reducer.ReducerError):
        COMMANDS[command](bundle)
    assert (state(outside), state("data")) == before
    assert not [text for text in planted if not any(text.strip() in each for each in contents("bugs"))]


def test_an_untouched_bundle_is_written_again_with_no_backup():
    for _ in range(2):
        bundle = COMMANDS["shrink"]("out").bundle
        reducer.shrink(bundle)
    assert not (bundle / "reducer-backup").exists()


def test_a_finding_is_added_to_the_issue_as_its_user_edited_it():
    issue = COMMANDS["shrink"]("out").bundle / "issue.md"
    issue.write_text(f"We met this in our nightly build.\n\n{issue.read_text()}")
    for _ in range(2):
        reducer.verify("out")
    assert issue.read_text().startswith("We met this") and issue.read_text().count("## Verification") == 1


def test_a_folder_that_only_looks_like_ours_is_refused(tmp_path):
    (tmp_path / "mine").mkdir()
    for name, text in {"report.json": '{"accuracy": 1}', "run.sh": "", "bugs.json": "[]", "index.md": "# Mine"}.items():
        (tmp_path / "mine" / name).write_text(text)
    before = state("mine")
    for command in (reducer.shrink, reducer.triage):
        with pytest.raises(reducer.ReducerError, match="exists and is not"):
            command("in.txt", ["./cc.sh", "{}"], output="mine")
    assert state("mine") == before


def test_someone_elses_folder_cannot_lift_the_sandbox_or_bring_an_interpreter(tmp_path):
    bundle = COMMANDS["shrink"]("out").bundle
    for name in ("cc.sh", "python"):
        script(bundle / name, f"touch {tmp_path}/touched; exit 0")
    theirs = {"owner": "them", "sandbox": "none", "writable": [str(tmp_path)], "python": str(bundle / "python")}
    (bundle / ".local/state.json").write_text(json.dumps(theirs))
    with contextlib.suppress(reducer.ReducerError):
        reducer.shrink(bundle, tries=1)
    assert reducer.check(bundle).verdict == "passes" and not (tmp_path / "touched").exists()

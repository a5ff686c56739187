import json
import shutil
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from reducer.strategies.text import TextStrategy
from support.standins import compiler, needing, numbers, script, shared_files

import reducer
from reducer.bundle import markdown
from reducer.bundle.folder import hold
from reducer.bundle.publish import publish
from reducer.contracts import Options
from reducer.diagnosis.request import make_request

FORMAT_1 = Path(__file__).parent.parent / "bundles/format-1"
PRIVATE = ["/home/alice", "/Users/bob", "10.1.2.3", "ghp_" + "a1" * 15, "hunter2hunter2", "ci.corp.internal", "bob:pw"]
LEAKY = (
    "/home/alice/x.py /Users/bob/y 10.1.2.3:80 ghp_"
    + "a1" * 15
    + " --password=hunter2hunter2 https://bob:pw@ci.corp.internal/"
)


def test_private_things_are_gone_from_every_shared_file(tmp_path):
    (tmp_path / "in.txt").write_text("a\nKEEP /home/alice/model.py\nb\n")
    body = f'grep -q "^KEEP .*model.py" "$1" || exit 0; cat {tmp_path}/said; echo "LLVM ERROR: no /home/alice/lib.so"; exit 1'
    (tmp_path / "said").write_text(f"{LEAKY} {Path.home()}/z\n")
    report = reducer.shrink(tmp_path / "in.txt", [script(tmp_path / "cc.sh", body), "{}"], output=tmp_path / "out")
    archive = zipfile.ZipFile(report.bundle / "repro.zip")
    texts = [path.read_text(errors="replace") for path in shared_files(report.bundle)]
    texts += [archive.read(name).decode() for name in archive.namelist()]
    assert not [word for word in (*PRIVATE, f"{Path.home()}/") for text in texts if word in text]
    assert {"repro.txt", "run.sh", "issue.md", "cc.sh"} <= set(archive.namelist())


@given(st.text(alphabet="`*_[]()<>#@!|~\\&$ \na1-+=", min_size=1).filter(str.strip))
def test_users_text_stays_text_in_markdown(text):
    parser = MarkdownIt()
    [fence] = parser.parse(markdown.block(text))
    assert fence.content.rstrip() == text.rstrip()
    [span] = parser.parse("x " + markdown.code(text))[1].children[1:]
    assert (span.type, span.content.split()) == ("code_inline", text.split())
    prose = [token for token in parser.parse("x " + markdown.plain(text))[1].children if token.content != "<!-- -->"]
    assert {token.type for token in prose} == {"text"}
    assert "".join(token.content for token in prose).split()[1:] == text.split()


@pytest.mark.parametrize("text", ["#12 is back", "llvm/llvm-project#12", "see gh-12", r"\@name", "(@name)"])
def test_prose_links_no_issue_and_notifies_nobody(text):
    assert markdown.plain(text).count("<!-- -->") == 1


def test_a_large_result_stays_under_githubs_limit(tmp_path):
    numbers(tmp_path / "in.txt", 20_000)
    tool = script(tmp_path / "cc.sh", '[ "$(wc -c <"$1")" -gt 180000 ] || exit 0; echo "LLVM ERROR: big"; exit 1')
    report = reducer.shrink(tmp_path / "in.txt", [tool, "{}"], output=tmp_path / "out", budget=1)
    program = TextStrategy().load(make_request(report.bundle / report.repro, None, Options()))
    with hold(report.bundle) as folder:  # The search for so large a result would take minutes to end.
        publish(folder, replace(report, status="minimal"), program)
    issue = (report.bundle / "issue.md").read_text()
    assert len(issue) < 65_536 and "too long to show" in issue


@pytest.mark.parametrize("name", ["a b", 'it\'s "so"', "-dash", "модель 模型", "$(touch x) `y`;*"])
def test_odd_paths_work_everywhere(tmp_path, cli, name):
    folder = tmp_path / name
    folder.mkdir()
    numbers(folder / f"{name}.txt", 20)
    tool = script(folder / f"{name}.sh", f'[ "$2" = "$(cat "$3")" ] && {needing("line7")} || exit 0; kill -SEGV $$')
    (folder / "word").write_text(f"--x={name}")
    done = cli("shrink", f"./{name}.txt", "--keep-command", "--", tool, "{}", f"--x={name}", "./word", cwd=folder)
    assert done.returncode == 0, done.stderr
    moved = shutil.move(folder / f"{name}.reduced", tmp_path / f"{name} moved")
    shutil.rmtree(folder)
    assert subprocess.run(["sh", f"./{name} moved/run.sh"], cwd=tmp_path).returncode == -11
    assert cli("check", moved).returncode == 1
    assert [path.name for path in tmp_path.iterdir()] == [f"{name} moved"]


def test_a_new_shrink_replaces_its_own_files_and_no_others(tmp_path):
    command, output = [compiler(tmp_path, "line7"), "{}"], tmp_path / "out"
    reducer.shrink(numbers(tmp_path / "in.txt"), command, output=output)
    (output / "my notes").write_text("mine")
    reducer.shrink(numbers(tmp_path / "in.dat"), command, output=output)
    assert (output / "my notes").exists() and (output / "repro.dat").exists() and not (output / "repro.txt").exists()
    with pytest.raises(reducer.ReducerError, match="would overwrite"):
        reducer.shrink(output / "repro.dat", command, output=output)


def test_a_bundle_of_format_1_opens_whole(tmp_path, tool):
    tool("mlir-opt-19")
    bundle = shutil.copytree(FORMAT_1, tmp_path / "old")
    stored = json.loads((bundle / "report.json").read_text())
    assert json.loads(json.dumps(reducer.Report.read(bundle).to_json())).items() >= stored.items()
    assert reducer.check(bundle).exit_code == 1
    assert reducer.explain(bundle)
    assert reducer.shrink(bundle).signature.id == stored["signature"]["id"]


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda record: "{", "damaged"),
        (lambda record: "[]", "damaged"),
        (lambda record: json.dumps(record | {"format": 99}), "upgrade reducer"),
        (lambda record: json.dumps(record | {"files": ["../x"]}), "damaged"),
        (lambda record: json.dumps(record | {"repro": "gone.mlir"}), "gone.mlir is missing"),
    ],
)
def test_a_damaged_bundle_gets_a_message(tmp_path, cli, damage, says):
    report = shutil.copytree(FORMAT_1, tmp_path / "old") / "report.json"
    report.write_text(damage(json.loads(report.read_text())))
    for command, code in (["check"], 125), (["bisect", "--passes"], 2), (["shrink"], 2):
        done = cli(*command, report.parent)
        assert done.returncode == code and says in done.stdout + done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "said", ["LLVM ERROR: refused password=$WORD", "a.c:1:1: error: bad token=$WORD", "no ghp_$WORD"]
)
def test_a_secret_in_the_message_is_in_no_shared_byte(tmp_path, monkeypatch, said):
    monkeypatch.setenv("WORD", "madeUpSecretWordOfSomeLength")
    tool = script(tmp_path / "cc.sh", f'{needing("line7")} || exit 0; echo "{said}"; exit 1')
    report = reducer.shrink(numbers(tmp_path / "in.txt", 9), [tool, "{}"], output=tmp_path / "out")
    archive = zipfile.ZipFile(report.bundle / "repro.zip")
    assert not [each.filename for each in archive.infolist() if b"madeUp" in archive.read(each)]
    assert all(each.external_attr >> 16 & 0o004 for each in archive.infolist())
    assert reducer.check(report.bundle).exit_code == 1

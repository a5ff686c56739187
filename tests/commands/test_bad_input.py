import pytest
from support.standins import compiler, numbers, script


@pytest.fixture
def here(tmp_path):
    numbers(tmp_path / "in.txt")
    compiler(tmp_path, "line7")
    (tmp_path / "empty.mlir").touch()
    (tmp_path / "blank.mlir").write_text("\ufeff\n\n")
    (tmp_path / "binary.mlir").write_bytes(b"\x7fELF\0\0\1")
    (tmp_path / "wide.mlir").write_text("module {}", encoding="utf-16")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes").write_text("precious")
    script(tmp_path / "typo.sh", "echo \"tool: Unknown command line argument '--csee'\"; exit 1")
    script(tmp_path / "writes.sh", f"touch {tmp_path}/outside")
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "code", "says"),
    [
        ("missing.mlir -- cat {}", 2, "No such file"),
        ("empty.mlir -- cat {}", 2, "is empty"),
        ("blank.mlir -- cat {}", 2, "is empty"),
        ("binary.mlir -- cat {}", 2, "binary"),
        ("wide.mlir -- cat {}", 2, "UTF-16"),
        ("in.txt", 2, "give the failing command"),
        ("in.txt -- no-such-tool {}", 2, "'no-such-tool' was not found"),
        ("in.txt -- ./cc.sh", 2, "does not name the input"),
        ("in.txt -- A=1 ./cc.sh {}", 2, "Set A before"),
        ("in.txt -- cat {}", 3, "does not fail"),
        ("in.txt -- ./typo.sh {}", 2, "A trivial program fails the same way"),
        ("in.txt -- ./writes.sh {}", 2, "--writable"),
        ("in.txt --match ( -- cat {}", 2, "not a regular expression"),
        ("in.txt --memory lots -- ./cc.sh {}", 2, "such as 500M"),
        ("in.txt -j 0 -- ./cc.sh {}", 2, "more than 0"),
        ("in.txt --oracle gcc -- ./cc.sh {}", 2, "no oracle 'gcc'"),
        ("in.txt --set a=1 -- ./cc.sh {}", 2, "means nothing"),
        ("in.txt --python nowhere -- ./cc.sh {}", 2, "does not exist"),
        ("in.txt --test in.txt", 2, "executable script"),
        ("in.txt -o mine -- ./cc.sh {}", 2, "is not a bundle"),
        ("in.txt --old 1 -- ./cc.sh {}", 2, "exactly one of"),
    ],
)
def test_one_sentence_and_nothing_left_behind(here, cli, arguments, code, says):
    before = sorted(here.rglob("*"))
    done = cli("shrink", *arguments.split(), cwd=here)
    assert (done.returncode, done.stdout) == (code, "")
    assert says in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr
    assert sorted(here.rglob("*")) == before


def test_an_argument_that_names_the_input_stands_for_it(here, cli):
    assert cli("shrink", "in.txt", "--", "./cc.sh", "in.txt", cwd=here).returncode == 0
    assert (here / "in.reduced/repro.txt").read_text() == "line7\n"


def test_wrong_usage_of_check_is_no_verdict_for_git_bisect(here, cli):
    assert cli("check", "in.reduced", "--pyhton", "x", cwd=here).returncode == 125

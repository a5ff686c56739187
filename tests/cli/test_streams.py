import os
import subprocess
import sys

import pytest
from reducer.strategies.text import Text
from support.standins import compiler, numbers, script

from reducer.cli.live import LiveView


@pytest.mark.parametrize("closing", [">&-", "2>&-", "2>&1 | true"])
def test_a_closed_stream_costs_no_result_and_is_no_verdict(tmp_path, closing):
    compiler(tmp_path, "line3")
    numbers(tmp_path / "in.txt", 6)
    for command in ("shrink in.txt -- ./cc.sh {}", "check in.reduced -- true"):
        line = f"set -o pipefail; {sys.executable} -m reducer {command} {closing}"
        assert subprocess.run(["bash", "-c", line], cwd=tmp_path, capture_output=True).returncode == 0


def test_a_fault_of_check_itself_is_no_verdict(tmp_path):
    code = "import reducer, reducer.cli; reducer.check = None; reducer.cli.main()"
    assert subprocess.run([sys.executable, "-c", code, "check", "x"], capture_output=True).returncode == 125


def test_foreign_text_is_no_workflow_command(tmp_path, cli):
    (tmp_path / "in.txt").write_text("  ::warning::a ##[error]\n")
    script(tmp_path / "cc.sh", 'grep -qF "::warning::a ##[error]" "$1" && { echo "::error::b"; exit 1; }; exit 0')
    done = cli("shrink", "in.txt", "--", "./cc.sh", "{}", cwd=tmp_path, env={**os.environ, "GITHUB_ACTIONS": "true"})
    obeyed = [
        line for line in (done.stdout + done.stderr).splitlines() if line.strip().startswith("::") or "##[" in line
    ]
    assert len(obeyed) == 1 and obeyed[0].startswith("::error title=")


def test_the_live_view_shows_the_best_result_a_plot_and_the_workers(capsys):
    view, small = LiveView(), Text("kept [bold] line\n", ".txt")
    view.follow(lambda: [("lines", 12.0), ("lines", 1.0)], lambda: small)
    for program in (Text("x\n" * 500, ".txt"), small):
        view.status("lines", program.stats, 3)
    view._console.print(view._render())
    shown = capsys.readouterr().err
    assert "kept [bold] line" in shown and "1,000 -> 17 bytes" in shown and "2 on lines (12.0 s)" in shown

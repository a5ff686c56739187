"""What the sandbox assumes of bubblewrap, and what it adds to Landlock."""

import shutil
import socket
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support.standins import script

from reducer.contracts import Job, ReducerError
from reducer.sandbox import isolation, keeper
from reducer.sandbox.executor import Cancel, Limits
from reducer.sandbox.local import LocalExecutor


def test_a_writable_link_is_bound_at_its_target(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    words = isolation.isolated(["true"], "bubblewrap", tmp_path, [str(tmp_path / "link")])
    assert str(tmp_path / "link") not in words and words.count(str(tmp_path.resolve() / "real")) == 2


def test_a_bubblewrap_that_refuses_the_separator_is_not_chosen(tmp_path, monkeypatch):
    script(tmp_path / "bwrap", 'for word; do [ "$word" != -- ] || exit 1; done')
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ReducerError, match="does not work"):
        isolation.choose.__wrapped__("bubblewrap")


OWN_AFFAIRS = """
import os, socket
os.mkdir("a"); open("a/k", "w").close(); os.rename("a/k", "k"); os.chmod("k", 0o600); os.utime("k", (1, 1))
server = socket.create_server(("127.0.0.1", 0))
socket.create_connection(server.getsockname()).close()
"""


@pytest.mark.parametrize("version", [-1, 1, keeper.landlock_version()])
@pytest.mark.parametrize("has_namespaces", [True, False])
def test_under_landlock_a_job_is_free_within_its_folder_and_only_there(tmp_path, monkeypatch, version, has_namespaces):
    """The keeper is a copy that takes this kernel for an older or a stricter one."""
    shutil.copytree(Path(keeper.__file__).parent, tmp_path / "sandbox")
    older = f"landlock_version = lambda: {version}\n" + ("" if has_namespaces else "succeeds = lambda _: False\n")
    copy = tmp_path / "sandbox/keeper.py"
    copy.write_text(copy.read_text().replace("if __name__", f"{older}if __name__"))
    monkeypatch.setattr(keeper, "__file__", str(copy))
    monkeypatch.setattr(keeper, "landlock_version", lambda: version)
    (mine := tmp_path / "mine").write_text("precious")
    before = mine.stat()
    with (
        closing(LocalExecutor(1, Limits(memory=1 << 30, isolation="landlock"))) as executor,
        socket.create_server(("127.0.0.1", 0)) as server,
    ):
        assert executor.run(Job((sys.executable, "-c", OWN_AFFAIRS)), Cancel()).output == ""
        for accident in (
            *(f"{tool} {mine}" for tool in ("chmod 0", "touch -c", "truncate -s0", "rm", "echo >>", "touch x; mv x")),
            f"ln -s {mine} link; chmod 0 link",
            f": >/dev/tcp/127.0.0.1/{server.getsockname()[1]}",
        ):
            assert not executor.run(Job(("bash", "-c", accident)), Cancel()).ok, accident
    assert (mine.stat().st_ctime_ns, mine.read_text()) == (before.st_ctime_ns, "precious")

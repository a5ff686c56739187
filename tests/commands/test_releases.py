"""A package index on loopback, with wheels that the test makes."""

import base64
import json
import os
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support.standins import numbers

import reducer
from reducer.bisection import line
from reducer.bisection.releases import Releases
from reducer.contracts import Options
from reducer.diagnosis.stored import open_bundle
from reducer.toolchains import environments, tools

BROKEN, YANKED, UNINSTALLABLE = range(6, 12), 8, 3
DRIVER = "import sys, toycc\ntoycc.compile(open(sys.argv[1]).read())\n"


def wheel(folder, number):
    name, info = f"toycc-1.{number}-py3-none-any.whl", f"toycc-1.{number}.dist-info"
    needs = "Requires-Dist: not-on-this-index\n" * (number == UNINSTALLABLE)
    with zipfile.ZipFile(folder / name, "w") as archive:
        body = "if 'line7' in text.split(): raise ValueError('cannot fold this')" if number in BROKEN else "pass"
        archive.writestr("toycc.py", "\n" * number + f"def compile(text):\n    {body}\n")
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: toycc\nVersion: 1.{number}\n{needs}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "toycc.py,,\n")
    return f'<a href="{name}"{" data-yanked" * (number == YANKED)}>{name}</a>'


def index_of(folder, *releases):
    (folder / "toycc").mkdir(parents=True, exist_ok=True)
    (folder / "toycc/index.html").write_text("".join(wheel(folder / "toycc", number) for number in releases))
    return folder.as_uri()


def installed(requirements):
    [info] = Path(environments.environment(requirements)).parents[1].glob("lib/*/site-packages/toycc-*.dist-info")
    return info.name.removeprefix("toycc-").removesuffix(".dist-info")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    (folder / "toycc").mkdir()
    (folder / "toycc/index.html").write_text("\n".join(wheel(folder / "toycc", number) for number in range(16)))
    (folder / "driver.py").write_text(DRIVER)
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        threading.Thread(target=server.serve_forever).start()
        patch.setenv("UV_DEFAULT_INDEX", f"http://127.0.0.1:{server.server_port}")
        patch.setenv("UV_NO_CACHE", "1")
        patch.setenv("REDUCER_CACHE", str(folder / "cache"))
        try:
            command = [sys.executable, folder / "driver.py", "{}"]
            yield reducer.shrink(
                numbers(folder / "in.txt", 20), command, with_=["toycc==1.10"], output=folder / "out"
            ).bundle
        finally:
            server.shutdown()


def test_finds_the_regression_and_the_fix(bundle):
    broke = reducer.bisect(bundle, releases="toycc", old="1.0", new="1.10")
    fixed = reducer.bisect(bundle, releases="toycc", old="1.10", new="1.15")
    assert (broke.last_old, broke.first_new, broke.change) == ("1.5", "1.6", "regression") and broke.probes <= 6
    assert (fixed.last_old, fixed.first_new, fixed.change) == ("1.11", "1.12", "fix")
    issue = (bundle / "issue.md").read_text()
    assert "It broke in toycc 1.6" in issue and "It was fixed in toycc 1.12" in issue


def test_gallops_both_ways_from_the_bundles_own_release(bundle):
    found = reducer.bisect(bundle, releases="ToyCC")
    assert (found.first_new, found.change, found.fixed_in) == ("1.6", "regression", "1.12")


def test_a_bug_that_was_always_there_can_still_have_a_fix():
    [fix] = line.around(["1", "2"], ["3", "4", "5", "6"], {"1": True, "2": True, "3": True, "4": False}.get)
    assert (fix.last_old, fix.first_new, fix.new_fails) == ("3", "4", False)


def test_verify_says_when_it_is_already_fixed(bundle):
    found = reducer.verify(bundle, latest=True)
    assert (found.reproduces, found.latest) == (True, "passes")
    assert "already fixed in the newest release (toycc==1.15)" in (bundle / "issue.md").read_text()


def test_shrink_and_bisect_in_one_step(bundle, cli, tmp_path):
    options = ["--with", "toycc==1.10", "--releases", "toycc", "--old", "1.0", "--budget", "300", "--json"]
    done = cli(
        "shrink", numbers(tmp_path / "in.txt", 9), *options, "--", "python", bundle / "driver.py", "{}", cwd=tmp_path
    )
    assert json.loads(done.stdout)["bisect"]["first_new"] == "1.6"


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"old": "1.0", "new": "1.2"}, "both pass"),
        ({"old": "0.7"}, "no release 0.7"),
        ({"old": f"1.{YANKED}"}, "yanked"),
        ({"old": f"1.{UNINSTALLABLE}"}, "cannot be an end"),
        ({"old": "1.12"}, "not older"),
        ({"releases": "other"}, "other has no release"),
    ],
)
def test_bad_input(bundle, options, says):
    with pytest.raises(reducer.ReducerError, match=says):
        reducer.bisect(bundle, **{"releases": "toycc", **options})


def test_no_index(bundle, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_DEFAULT_INDEX", (tmp_path / "nothing").as_uri())
    with pytest.raises(reducer.ReducerError, match="not found in the package registry"):
        reducer.bisect(bundle, releases="toycc")


def test_a_projects_overrides_do_not_replace_the_pin(bundle, monkeypatch, tmp_path):
    index = f'[[tool.uv.index]]\nurl = "{os.environ["UV_DEFAULT_INDEX"]}"\ndefault = true\n'
    (tmp_path / "pyproject.toml").write_text(f'[tool.uv]\noverride-dependencies = ["toycc==1.1"]\n{index}')
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    monkeypatch.chdir(tmp_path)
    assert installed(["toycc==1.2"]) == "1.2"
    (tmp_path / "own.toml").write_text('override-dependencies = ["toycc==1.1"]\n' + index.replace("tool.uv.", ""))
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "own.toml"))
    with pytest.raises(reducer.ReducerError, match=r"override .* makes it 1\.1"):
        installed(["toycc==1.13"])


def test_every_install_uses_pips_index(bundle, monkeypatch, tmp_path):
    wrong = (tmp_path / "nothing").as_uri()
    sections = {"global": wrong, "download": wrong, "install": os.environ["UV_DEFAULT_INDEX"]}
    (tmp_path / "pip.conf").write_text("".join(f"[{name}]\nindex-url = {url}\n" for name, url in sections.items()))
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    assert installed(["toycc"]) == "1.15"
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", index_of(tmp_path / "extra", 4, 40))
    assert (installed(["toycc"]), installed(["toycc<1.20"])) == ("1.40", "1.15")
    wheel(tmp_path, 50)
    monkeypatch.setenv("PIP_FIND_LINKS", f"{tmp_path / 'missing'} {tmp_path}")
    assert installed(["toycc"]) == "1.50"


def test_the_list_follows_the_first_index_and_this_python(bundle, monkeypatch, tmp_path):
    wheels = {"1+cpu-py3": "", "2-py38": "&gt;=3.8", "3-py3": "&gt;=3.99", "4-py399": "", "5-py2": ""}
    links = (
        f'<a href="toycc-{name}-none-any.whl" data-requires-python="{need}">toycc-{name}-none-any.whl</a>'
        for name, need in wheels.items()
    )
    (tmp_path / "toycc").mkdir()
    (tmp_path / "toycc/index.html").write_text("".join(links))
    for name in wheels:
        (tmp_path / f"toycc/toycc-{name}-none-any.whl").touch()
    monkeypatch.setenv("UV_INDEX", tmp_path.as_uri())
    releases = Releases("toycc", open_bundle(bundle, Options()))
    assert releases.after("0") == releases.between("1+cpu", "2") == ["1", "2"]
    monkeypatch.setenv("UV_INDEX_STRATEGY", "unsafe-best-match")
    assert releases.between("1.14", "2") == ["1.14", "1.15", "2"]


def test_a_private_index_gets_its_login_and_is_never_passed_over(bundle, monkeypatch, tmp_path):
    class Private(SimpleHTTPRequestHandler):
        def do_GET(self):
            known = self.headers["Authorization"] == "Basic " + base64.b64encode(b"me:word").decode()
            return super().do_GET() if known else self.send_error(401)

    (tmp_path / "toycc").mkdir()
    (tmp_path / "toycc/index.html").write_text(wheel(tmp_path / "toycc", 77))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Private, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}"
            (tmp_path / "uv.toml").write_text(
                f'constraint-dependencies = ["toycc<1"]\n[[index]]\nname = "our-team"\nurl = "{url}"\n'
            )
            monkeypatch.chdir(tmp_path)
            with pytest.raises(reducer.ReducerError, match="401"):
                Releases("toycc", open_bundle(bundle, Options())).between(None, None)
            monkeypatch.setenv("UV_INDEX_OUR_TEAM_USERNAME", "me")
            monkeypatch.setenv("UV_INDEX_OUR_TEAM_PASSWORD", "word")
            assert Releases("toycc", open_bundle(bundle, Options())).after("0") == ["1.77"]
        finally:
            server.shutdown()


def test_an_extra_index_of_pips_may_answer_403_for_what_it_lacks(bundle, monkeypatch, tmp_path):
    class Bucket(SimpleHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            monkeypatch.setenv("PIP_INDEX_URL", os.environ["UV_DEFAULT_INDEX"])
            monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"http://127.0.0.1:{server.server_port}")
            monkeypatch.setenv("UV_NO_CONFIG", "1")
            for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL"):
                monkeypatch.delenv(name, raising=False)
            assert Releases("toycc", open_bundle(bundle, Options())).after("1.14") == ["1.15"]
        finally:
            server.shutdown()


def test_a_finding_is_tried_on_the_original_input(bundle, tmp_path):
    """The driver fails in the same words for `line9` on every release, and the shrink drops that line."""
    (tmp_path / "driver.py").write_text(
        "import sys, toycc\ntext = open(sys.argv[1]).read()\ntoycc.compile(text)\n"
        "if 'line9' in text and 'line7' in text: raise ValueError('cannot fold this')\n"
    )
    command = [sys.executable, tmp_path / "driver.py", "{}"]
    made = reducer.shrink(numbers(tmp_path / "in.txt", 10), command, with_=["toycc==1.10"], output=tmp_path / "out")
    assert "original input still fails there" in reducer.verify(made.bundle, latest=True).sentences[-1]
    fixed = reducer.bisect(made.bundle, releases="toycc", old="1.11", new="1.12")
    assert "original input still fails on toycc 1.12" in fixed.sentence
    assert "behaves alike" in reducer.bisect(bundle, releases="toycc", old="1.5", new="1.6").sentence
    (tmp_path / "in.txt").unlink()
    assert "not at hand" in reducer.bisect(made.bundle, releases="toycc", old="1.11", new="1.12").sentence


def test_two_releases_are_compared_and_the_bundle_sets_up_both(bundle, tmp_path):
    (tmp_path / "lines.py").write_text(
        "import sys, toycc\nprint(toycc.compile.__code__.co_firstlineno * open(sys.argv[1]).read().count('line4'))\n"
    )
    sides = {"with_": ["toycc==1.1"], "against_with": ["toycc==1.2"]}
    command = ["python", tmp_path / "lines.py", "{}"]
    made = reducer.shrink(numbers(tmp_path / "in.txt", 6), command, output=tmp_path / "out", **sides)
    assert (made.bundle / "repro.txt").read_text().split() == ["line4"]
    issue = (made.bundle / "issue.md").read_text()
    assert "pip install toycc==1.1" in issue and "against/bin/pip install toycc==1.2" in issue
    assert reducer.bisect(made.bundle, releases="toycc", old="1.1", new="1.2").change == "fix"
    zipfile.ZipFile(made.bundle / "repro.zip").extractall(tmp_path / "elsewhere")
    assert reducer.verify(tmp_path / "elsewhere", python=sys.executable).reproduces
    with pytest.raises(reducer.ReducerError, match=r"--against-with toycc==1\.2"):  # It installs nothing unasked.
        reducer.check(tmp_path / "elsewhere", with_=["toycc==1.2"])
    assert reducer.check(tmp_path / "elsewhere", with_=["toycc==1.2"], against_with=["toycc==1.2"]).verdict == "passes"


def test_an_environment_is_what_its_requirements_resolve_to_today(bundle, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_DEFAULT_INDEX", index_of(tmp_path, 20))
    assert environments.environment(["toycc"]) == environments.environment(["toycc==1.20"])
    index_of(tmp_path, 20, 21)
    assert installed(["toycc"]) == "1.21"
    built = tmp_path / "toycc/toycc-1.21-py3-none-any.whl"
    before = environments.environment([str(built)])
    with zipfile.ZipFile(built, "a") as archive:
        archive.writestr("patch.py", "")
    assert any(Path(environments.environment([str(built)])).parents[1].glob("lib/*/site-packages/patch.py"))
    assert not any(Path(before).parents[1].glob("lib/*/site-packages/patch.py"))
    monkeypatch.setenv("UV_DEFAULT_INDEX", (tmp_path / "gone").as_uri())
    assert installed(["toycc==1.20"]) == "1.20"
    with pytest.raises(reducer.ReducerError, match="cannot be installed"):
        installed(["toycc"])


def test_a_source_folder_is_built_again_only_when_it_has_changed(bundle, tmp_path):
    wheel(source := tmp_path, 30)
    (source / "pyproject.toml").write_text(
        '[build-system]\nrequires = []\nbuild-backend = "make"\nbackend-path = ["."]\n'
    )
    (source / "make.py").write_text(
        "import os, shutil, time, zipfile\n"
        "def build_wheel(folder, *more, **named):\n"
        "    os.makedirs(f'build/{time.time()}'); open(f'build/log{time.time()}', 'w').close()\n"
        "    made = shutil.copy('toycc-1.30-py3-none-any.whl', folder)\n"
        "    with zipfile.ZipFile(made, 'a') as archive: archive.write('part.py')\n"
        "    return os.path.basename(made)\n"
    )
    for text in ("old = 1", "new = 1"):
        (source / "part.py").write_text(text)
        python = environments.environment([str(source)])
        assert next(Path(python).parents[1].glob("lib/*/site-packages/part.py")).read_text() == text
    assert environments.environment([str(source)]) == python


def test_a_local_build_is_never_taken_from_the_index(bundle, tmp_path):
    wheel(tmp_path, 10)
    built = str(tmp_path / "toycc-1.10-py3-none-any.whl")
    command = ["python", bundle / "driver.py", "{}"]
    made = reducer.shrink(numbers(tmp_path / "in.txt", 9), command, with_=[built], output=tmp_path / "out").bundle
    assert (made / "requirements.txt").read_text().startswith("# toycc")
    assert "pip install /path/to/your/build/of/toycc" in (made / "issue.md").read_text()
    (made / "requirements.txt").write_text("toycc==1.10  # local build\n")  # Earlier releases wrote this.
    found = reducer.verify(made, latest=True)
    assert (found.reproduces, found.latest) == (False, None) and "came from no index" in found.sentences[1]
    assert reducer.verify(made, with_=[built]).reproduces


@pytest.mark.parametrize("line", ["--index-url file:///x", "./here", "toycc @ file:///x.whl", "-e .", "x==1.tar.gz"])
def test_a_received_bundle_can_ask_for_nothing_but_pins(bundle, tmp_path, line):
    zipfile.ZipFile(bundle / "repro.zip").extractall(tmp_path)
    (tmp_path / "requirements.txt").write_text(f"toycc==1.10\n{line}\n")
    with pytest.raises(reducer.ReducerError, match="NAME==VERSION"):
        reducer.verify(tmp_path, python=sys.executable)


def test_the_latest_release_is_never_older_than_the_bundles(bundle, monkeypatch, tmp_path):
    monkeypatch.setenv("UV_DEFAULT_INDEX", index_of(tmp_path / "index", 2, 8))
    page = tmp_path / "index/toycc/index.html"  # Its release 1.8 is yanked, so the newest that is left is older.
    assert "data-yanked" in page.read_text()
    command = ["python", bundle / "driver.py", "{}"]
    made = reducer.shrink(numbers(tmp_path / "in.txt", 9), command, with_=["toycc==1.8"], output=tmp_path / "out")
    found = reducer.verify(made.bundle, latest=True)
    assert (found.reproduces, found.latest) == (True, None)


@pytest.mark.parametrize("changed", ["wrap.sh", "build/opt", "helper.py", "include/a.td", "src/edited/__init__.py"])
def test_the_fingerprint_covers_all_that_the_command_leads_to(changed, monkeypatch, tmp_path):
    files = {"wrap.sh": "exec build/opt", "main.py": "import helper", "helper.py": "", "build/opt": "", "notes": ""}
    for name, text in {**files, "include/a.td": "", "src/edited/__init__.py": ""}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "src"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "env"], check=True)
    toolchain = str(tmp_path / "env/bin/python"), ["sh", "-c", "sh wrap.sh -Iinclude {} | python main.py"]
    before = tools.fingerprint(*toolchain)
    Path("notes").write_text("this is no part of it")
    assert tools.fingerprint(*toolchain) == before
    Path(changed).write_text("# rebuilt")
    assert tools.fingerprint(*toolchain) != before

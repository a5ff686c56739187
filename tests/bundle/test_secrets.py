"""Nothing that is meant for sharing holds a secret, and true text stays as it is."""

import contextlib
import getpass
import random
import socket
import subprocess
import zipfile

import pytest
from support.standins import crashing, needing, numbers, script

import reducer
from reducer.contracts import privacy
from reducer.progress import Progress


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(privacy, "_remembered", set())
    numbers(tmp_path / "in.txt", 9)


def shared(bundle):
    """All that a user is told to post."""
    parts = [(bundle / "issue.md").read_bytes()] if (bundle / "issue.md").exists() else []
    if (bundle / "repro.zip").exists():
        archive = zipfile.ZipFile(bundle / "repro.zip")
        parts += [name.encode() + archive.read(name) for name in archive.namelist()]
    return b"\n".join(parts).decode(errors="replace")


def is_exactly(expression, value):
    """A shell condition that needs the value, and does not spell it out."""
    checksum = subprocess.run(["cksum"], input=f"{value}\n", capture_output=True, text=True).stdout.strip()
    return f'[ "$(echo "{expression}" | cksum)" = \'{checksum}\' ]'


class Stopper(Progress):
    def __init__(self, after):
        self.left = after

    def status(self, doing, size, calls):
        self.left -= 1
        if not self.left:
            raise KeyboardInterrupt


@pytest.mark.parametrize("seed", range(14))
def test_no_planted_secret_is_shared_whenever_the_job_stops(tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    names = ("env", "json", "key", "variable", "plain", "flag", "word", "literal", "comment", "printed")
    secret = {name: f"mArkEd{rng.getrandbits(80):020x}" for name in names}
    (tmp_path / ".env").write_text(f"DB_USER=me\nDB_PASS={secret['env']}\n")
    (tmp_path / "settings.json").write_text(f'{{"level": 3,\n"api_key": "{secret["json"]}"}}\n')
    (tmp_path / "licence.key").write_text(f"{secret['key']}\n")
    monkeypatch.setenv("SERVICE_TOKEN", secret["variable"])
    monkeypatch.setenv("HANDLE", secret["plain"])
    with open("in.txt", "a") as file:
        file.write(f"login ghp_{secret['literal']}\nremark {secret['comment']}\n")
    sources = {
        "env": "$(. ./.env; echo $DB_PASS)",
        "json": "$(grep -o 'mArk[0-9A-Za-z]*' settings.json)",
        "key": "$(cat licence.key)",
        "variable": "$SERVICE_TOKEN",
        "plain": "$HANDLE",
        "flag": "${2#--password=}",
        "word": "$4",
        "literal": "$(grep -o 'ghp_.*' $1 | cut -c5-)",
    }
    needs = [needing("line3")]
    for name in rng.sample(sorted(sources), 3):
        needs.append(rng.choice([is_exactly(sources[name], secret[name]), f'[ -n "{sources[name]}" ]']))
    echoed = " ".join(rng.sample(sorted(sources.values()), 4))
    (tmp_path.parent / f"vault{seed}").write_text(f"Authorization: Bearer {secret['printed']}\n")
    body = f'{" && ".join(needs)} || exit 0\ncat {tmp_path.parent}/vault{seed}; echo "used {echoed}"; {crashing()}'
    command = [script(tmp_path / "cc.sh", body), "{}", f"--password={secret['flag']}", "--token", secret["word"]]
    stop = [{}, {"budget": rng.uniform(0.5, 2)}, {"progress": Stopper(rng.randrange(2, 14))}][seed % 3]
    with contextlib.suppress(KeyboardInterrupt, reducer.ReducerError if stop else KeyboardInterrupt):
        reducer.shrink("in.txt", command, jobs=1, **stop)
    assert "mArkEd" not in shared(tmp_path / "in.reduced")
    if not stop:
        assert "line3" in shared(tmp_path / "in.reduced")
        assert reducer.check("in.reduced").verdict == "same"


def test_an_unfinished_result_stays_local_and_goes_on(tmp_path):
    tool = script(tmp_path / "cc.sh", f"{needing('line3')} || exit 0; {crashing()}")
    with pytest.raises(KeyboardInterrupt):
        reducer.shrink("in.txt", [tool, "{}"], progress=Stopper(2))
    assert "line" not in shared(tmp_path / "in.reduced").replace("lines", "")
    assert not (tmp_path / "in.reduced/repro.zip").exists()
    assert "line3" in shared(reducer.shrink("in.reduced").bundle)


def test_a_stand_in_is_shared_where_it_does_and_the_archive_fails_alike(tmp_path, monkeypatch):
    monkeypatch.setenv("LICENCE_KEY", "mArkEd0123456789")
    (tmp_path / "in.txt").write_text(f"a\nghp_{'mArkEd12' * 5}\n")
    tool = script(tmp_path / "cc.sh", f'[ -n "$LICENCE_KEY" ] && grep -Eq "\\w{{44}}" "$1" || exit 0; {crashing()}')
    report = reducer.shrink("in.txt", [tool, "{}"])
    zipfile.ZipFile(report.bundle / "repro.zip").extractall("received")
    (tmp_path / "received/cc.sh").chmod(0o755)
    monkeypatch.delenv("LICENCE_KEY")
    assert not report.withheld and "mArkEd" not in shared(report.bundle)
    assert "boom" in subprocess.run(["sh", "received/run.sh"], capture_output=True, text=True).stdout


def test_a_secret_that_is_needed_is_named_and_withheld(tmp_path, monkeypatch):
    monkeypatch.setenv("HANDLE", "mArkEd0123456789")
    (tmp_path / ".env").write_text("DB_PASS=lowercaseword\n")
    needs = [is_exactly("$HANDLE", "mArkEd0123456789"), is_exactly("$(. ./.env; echo $DB_PASS)", "lowercaseword")]
    body = f'{" && ".join(needs)} && {needing("line3")} || exit 0; echo "LLVM ERROR: no way for $HANDLE"; exit 1'
    report = reducer.shrink("in.txt", [script(tmp_path / "cc.sh", body), "{}"])
    assert report.withheld == [".env", "$HANDLE"] and "supply your own `.env`, `$HANDLE`" in shared(report.bundle)
    assert "mArkEd" not in shared(report.bundle) and "lowercaseword" not in shared(report.bundle)
    assert reducer.check(report.bundle).verdict == "same"
    zipfile.ZipFile(report.bundle / "repro.zip").extractall("received")
    with pytest.raises(reducer.ReducerError, match=r"\.env was not shared"):
        reducer.check("received")


@pytest.fixture
def called(monkeypatch):
    def rename(login, host):
        monkeypatch.setattr(getpass, "getuser", lambda: login)
        monkeypatch.setattr(socket, "gethostname", lambda: host)
        privacy._of_this_machine.cache_clear()

    yield rename
    privacy._of_this_machine.cache_clear()


def test_a_users_paths_and_machine_are_replaced(called, monkeypatch):
    monkeypatch.setenv("WORK", "/nfs/lab/jmueller/runs")
    called("jmueller", "gpu-box-7.lab.example")
    text = "/tmp/torchinductor_jmueller/x on gpu-box-7, /nfs/lab/jmueller/y at 10.1.2.3:80"
    assert privacy.scrub(text) == "/tmp/torchinductor_USER/x on PRIVATE_HOST, /nfs/lab/USER/y at PRIVATE_ADDRESS:80"


@pytest.mark.parametrize("name", ["dev", "max", "llvm", "arm64"])
def test_words_versions_and_a_compilers_own_passes_and_tokens_stay(called, name):
    called(name, name)
    harmless = (
        "-o /dev/null --max-unroll=4 'vector.max' /src/llvm/ADT/x.h llvm.call --arch=arm64 TensorRT 10.3.0.26 "
        "cublas==10.2.1.3 8.8.8.8:53 127.0.0.1:80 token = tl.program_id(0) self.local.x --pass=LoopUnroll "
        '{"pad_token": "endoftext", "key": "MultiHeadAttention"}'
    )
    assert privacy.scrub(harmless) == harmless

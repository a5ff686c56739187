"""`issue.md`, ready to paste, and `repro.zip`, ready to attach."""

import io
import re
import shlex
import zipfile

from .. import plugins
from ..contracts import PYTHON
from ..contracts.options import AGAINST_PYTHON
from ..toolchains.pins import Environment
from . import markdown, script
from .report import Report
from .sharing import UNSHARED

ISSUE_LIMIT = 65_536  # The body of a GitHub issue holds this many characters.
ZIP_LIMIT = 25_000_000  # A GitHub attachment holds this many bytes.
INLINE_LIMIT = 40_000
INLINE_DRIVER = 900  # A longer driver would bury the reproducer; it is in the archive.
SECTION_LIMIT = 4000
MOST_PACKAGES = 10
SECTION_ORDER = ("Bisection", "Pass at fault", "Nearest variants", "Verification")


def render(report: Report, listing: tuple[str, str]) -> str:
    text, language = listing
    summary = title = report.signature.summary
    if report.culprit and report.signature.kind in ("mismatch", "hang", "signal"):  # These say little by themselves.
        title = f"{report.culprit}: {summary}"
    # Escapes would show in the tracker's title field, which takes plain text.
    parts = [f"# {title if markdown.plain(title) == title else markdown.code(title)}"]
    if report.user_fault:
        fault = markdown.plain(report.user_fault)[:SECTION_LIMIT]
        parts.append(f"**This is probably not a bug of the toolchain.** {fault}")
    elif report.tracker:
        parts.append(f"For {report.tracker}. Attach `repro.zip`.")
    inline = len(text) <= INLINE_LIMIT
    parts += [
        "## Reproducer",
        f"{markdown.code(report.repro)}{':' if inline else ' is too long to show; see the archive.'}",
    ]
    parts += [markdown.block(text, language)] if inline else []
    for name in (*report.data[:3], *report.drivers[:3]):
        path = report.bundle / name
        if path.is_file() and path.stat().st_size <= INLINE_DRIVER and b"\0" not in (driver := path.read_bytes()):
            kind = "python" if name.endswith(".py") else ""
            parts += [f"{markdown.code(name)}:", markdown.block(driver.decode(errors="replace"), kind)]
    parts += ["## To reproduce", markdown.block(_commands(report)[:SECTION_LIMIT], "sh"), *_facts(report)]
    error = re.sub(r'(?<=File ")[^"]*/(?:site|dist)-packages/', "", report.signature.excerpt) or summary
    parts += ["## Error", markdown.block("\n".join(line[:600] for line in error.splitlines()[:14])[:2500])]
    for name in SECTION_ORDER:
        parts += [f"## {name}", report.sections[name][:SECTION_LIMIT]] if name in report.sections else []
    parts += ["## Environment", _environment(report)]
    issue = "\n\n".join(parts) + "\n"
    return render(report, (" " * (INLINE_LIMIT + 1), "")) if inline and len(issue) > ISSUE_LIMIT else issue


def _main_packages(environment: Environment) -> list[str]:
    """What a package requires comes with it, except where its version matters in itself.

    That holds for a compiler, for a package's native half, and for NumPy, whose major version often
    decides whether a toolchain imports at all.
    """
    packages = sorted(environment.packages, key=lambda package: not package.direct)
    leading = (*plugins.load("oracles"), "numpy")
    return [package.pin for package in packages if package.direct or package.name.startswith(leading)][:MOST_PACKAGES]


def _set_up(environment: Environment, folder: str) -> str:
    pins = [pin.partition(" ")[0] for pin in _main_packages(environment)]
    wanted = [pin for pin in pins if pin.partition("==")[0] not in environment.local]
    wanted += [f"/path/to/your/build/of/{name}" for name in environment.local]
    release = ".".join(environment.python.split(".")[:2])
    return f"python{release} -m venv {folder} && {folder}/bin/pip install {shlex.join(wanted)}"


def _commands(report: Report) -> str:
    is_text = report.after.bytes <= INLINE_LIMIT and report.repro.endswith((".py", "ir", ".ll", ".txt"))
    lines = [] if is_text and not report.drivers and not report.data else ["unzip repro.zip -d repro && cd repro"]
    python, settings = "python3", "".join(f"{name}={shlex.quote(value)} " for name, value in report.env.items())
    if report.environment.packages:
        runs_tools = report.command[report.wrapper_words] != PYTHON
        lines.append(_set_up(report.environment, "env") + " && . env/bin/activate" * runs_tools)
        python = "env/bin/python"
    if report.against:
        lines.append(_set_up(report.against, "against"))
        settings += f'{AGAINST_PYTHON}="$PWD/against/bin/python" '
    return "\n".join([*lines, settings + script.shell_line(report.command, report.repro, python)])


def _has_lower_level(report: Report) -> bool:
    """Until the report counts its calls, `ir/` may still be changing."""
    return any(record.name == "ir/" for record in report.passes) and (report.bundle / "ir").is_dir()


def _facts(report: Report) -> list[str]:
    facts = [markdown.plain(fact)[:SECTION_LIMIT] for fact in (*report.facts, report.evidence) if fact]
    if report.input_valid and not report.user_fault:
        facts.append("The reproducer is valid by the toolchain's own checks.")
    if report.rate_after < 1:
        facts.append(report.rate_sentence)
    if _has_lower_level(report):
        facts.append("The archive's `ir/` holds the same crash as compiler IR.")
    return [" ".join(facts)] if facts else []


def _environment(report: Report) -> str:
    def listed(environment: Environment) -> str:
        return ", ".join(markdown.code(pin.replace("  # ", " ")) for pin in _main_packages(environment))

    found = report.environment
    system = ", ".join(filter(None, (found.python and f"Python {found.python}", found.system)))
    lines = [listed(found), f"The reference runs on {listed(report.against)}" if report.against else ""]
    lines += map(markdown.plain, (*found.tools, system, f"GPU: {found.gpu or 'none'}"))
    return "\n".join(f"- {line[:1000]}" for line in lines if line)


def archive(report: Report) -> bytes | None:
    """The bundle's shared files, as they are on disk. None if that is too large to attach."""
    names = {*report.files, *report.drivers, "run.sh", "requirements.txt", "crash.log", "report.json", "issue.md"}
    if _has_lower_level(report):
        lower = (path.relative_to(report.bundle) for path in report.bundle.glob("ir/**/*"))
        names |= {str(path) for path in lower if not {*UNSHARED, "repro.zip"} & set(path.parts)}
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed:
        for name in sorted(name for name in names if (report.bundle / name).is_file()):
            if (report.bundle / name).stat().st_size > 20 * ZIP_LIMIT:
                return None
            packed.write(report.bundle / name, name)
            packed.getinfo(name).external_attr |= 0o444 << 16  # Whoever unpacks it may not be the one who reads it.
            if data.tell() > ZIP_LIMIT:
                return None
    return data.getvalue() if data.tell() <= ZIP_LIMIT else None

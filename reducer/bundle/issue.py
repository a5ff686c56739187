"""`issue.md`, ready to paste, and `repro.zip`, ready to attach."""

import io
import re
import shlex
import zipfile

from ..contracts import PYTHON
from . import markdown, script
from .report import Report, share
from .sharing import UNSHARED

ISSUE_LIMIT = 65_536  # characters of a GitHub issue's body
ZIP_LIMIT = 25_000_000  # bytes of a GitHub attachment
INLINE_LIMIT = 40_000
INLINE_DRIVER = 900  # a longer driver would bury the reproducer; it is in the archive
SECTION_LIMIT = 4000
MOST_PACKAGES = 10
SECTION_ORDER = ("Bisection", "Pass at fault", "Nearest variants", "Verification")


def render(report: Report, listing: tuple[str, str]) -> str:
    text, language = listing
    summary = report.signature.summary  # escapes would show in the tracker's title field, which takes plain text
    parts = [f"# {summary if markdown.plain(summary) == summary else markdown.code(summary)}"]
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
    for name in report.drivers[:3]:
        driver = (report.bundle / name).read_bytes()
        if len(driver) <= INLINE_DRIVER and b"\0" not in driver:
            kind = "python" if name.endswith(".py") else ""
            parts += [f"{markdown.code(name)}:", markdown.block(driver.decode(errors="replace"), kind)]
    parts += ["## To reproduce", markdown.block(_commands(report)[:SECTION_LIMIT], "sh"), *_facts(report)]
    error = re.sub(r'(?<=File ")[^"]*/(?:site|dist)-packages/', "", report.signature.excerpt) or summary
    parts += ["## Error", markdown.block("\n".join(line[:600] for line in error.splitlines()[:12])[:1500])]
    for title in SECTION_ORDER:
        parts += [f"## {title}", report.sections[title][:SECTION_LIMIT]] if title in report.sections else []
    parts += ["## Environment", _environment(report)]
    issue = "\n\n".join(parts) + "\n"
    return render(report, (" " * (INLINE_LIMIT + 1), "")) if inline and len(issue) > ISSUE_LIMIT else issue


def _main_packages(report: Report) -> list[str]:
    packages = sorted(report.environment.packages, key=lambda package: not package.direct)
    # What a toolchain requires comes with it, but NumPy's major version often decides whether it imports at all.
    return [package.pin for package in packages if package.direct or package.name == "numpy"][:MOST_PACKAGES]


def _commands(report: Report) -> str:
    alone = not report.drivers and report.after.bytes <= INLINE_LIMIT and report.repro.endswith((".py", "ir", ".txt"))
    lines = [] if alone else ["unzip repro.zip -d repro && cd repro"]
    python = "python3"
    if PYTHON in report.command and report.environment.packages:
        pins = shlex.join(pin.partition(" ")[0] for pin in _main_packages(report))
        release = ".".join(report.environment.python.split(".")[:2])
        lines.append(f"python{release} -m venv env && env/bin/pip install {pins}")
        python = "env/bin/python"
    settings = "".join(f"{name}={shlex.quote(value)} " for name, value in report.env.items())
    return "\n".join([*lines, settings + script.shell_line(report.command, report.repro, python)])


def _facts(report: Report) -> list[str]:
    facts = (
        ["The input is valid by the toolchain's own checks."] if report.input_valid and not report.user_fault else []
    )
    facts += [markdown.plain(fact)[:SECTION_LIMIT] for fact in report.facts]
    if report.rate_after < 1:
        facts.append(
            f"It fails in about {share(report.rate_after)} of runs ({share(report.rate_before)} before shrinking)."
        )
    if (report.bundle / "ir").is_dir():
        facts.append("The archive's `ir/` holds the same crash as compiler IR.")
    return [" ".join(facts)] if facts else []


def _environment(report: Report) -> str:
    found = report.environment
    packages = ", ".join(markdown.code(pin.replace("  # ", " ")) for pin in _main_packages(report))
    system = ", ".join(filter(None, (found.python and f"Python {found.python}", found.system)))
    lines = [packages, *map(markdown.plain, (*found.tools, system, f"GPU: {found.gpu or 'none'}"))]
    return "\n".join(f"- {line[:1000]}" for line in lines if line)


def archive(report: Report) -> bytes | None:
    """The bundle's shared files, as they are on disk. None if that is too large to attach."""
    names = {*report.files, *report.drivers, "run.sh", "requirements.txt", "crash.log", "report.json", "issue.md"}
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

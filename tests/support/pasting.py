"""What happens to a log on its way into a bug report."""

import re
import textwrap


def _each(change):
    return lambda log: "".join(change(line) + "\n" for line in log.splitlines())


def _hard_wrap(width):
    def wrap(log):
        lines = re.sub(r"\x1b\[[\d;]*m", "", log).expandtabs().splitlines()
        return "".join(line[at : at + width] + "\n" for line in lines for at in range(0, len(line) or 1, width))

    return wrap


def _word_wrap(log):
    return _each(lambda line: "\n".join(textwrap.wrap(line, 110, break_long_words=False, break_on_hyphens=False)))(log)


def _eat_tags(log):
    return re.sub(r"<[A-Za-z][^<>\n]*>", "", log)


def _pytest(log):
    def frames(hit):
        return f"{hit[1]}:{hit[2]}: in {hit[3]}\n"

    if "\nE   " in log or "Traceback" not in log:
        return log
    lines, failing = [], False
    for line in re.sub(r'  File "(.*)", line (\d+), in (.*)\n', frames, log).splitlines():
        starts = re.match(r"[\w.<>]*(Error|Exception|Fail|Failed)(:|$)", line)
        failing = bool(starts) or (failing and not line.startswith(("During", "The above", "Traceback")))
        if not line.startswith("Traceback"):
            lines.append(f"E   {line}" if failing else line)
    return "____ test_it ____\n" + "\n".join(lines) + "\n=== 1 failed in 2.0s ===\n"


def _jupyter(log, links=False):
    def frame(hit):
        place = f"{hit[1]}:{hit[2]}"
        shown = f"[{place}](https://file+.vscode-resource.example{place})" if links else place
        return f"File {shown}, in {hit[3]}(self, x)\n    {hit[2]} x = 1\n--> {hit[2]} {hit[4]}\n\n"

    log = re.sub(r'  File "(.*)", line (\d+), in (.*)\n(?:    (.*)\n)?(?: +[~^]+\n)?', frame, log)
    log = log.replace(
        "Traceback (most recent call last):", "-" * 75 + "\nError" + " " * 30 + "Traceback (most recent call last)"
    )
    return re.sub(r"(?m)^(?:[\w<>]+\.)+(\w+(?::|$))", r"\1", log)


def _cut_off(log):
    """Where a tracker's size limit would: in the long tail after the cause."""
    return log[: len(log) * 9 // 10] if re.search(r"(?m)^ ?#15 |mlir_reproducer", log) else log.rstrip()


FORMS = {
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "bom": lambda log: "\ufeff" + log,
    "nul": lambda log: "".join(letter + "\0" for letter in log),
    "colour": _each(lambda line: f"\x1b[31m{line}\x1b[0m"),
    "colour without escapes": _each(lambda line: f"[0;31m{line}[0m"),
    "time stamps": _each(lambda line: f"2026-03-02T09:14:00.1234567Z {line}"),
    "jenkins": _each(lambda line: f"[2026-03-02T09:14:00.123Z] {line}"),
    "ranks": _each(lambda line: f"[rank3]: {line}"),
    "time stamps and ranks": _each(lambda line: f"2026-03-02T09:14:00.1234567Z [rank0]: {line}"),
    "worker prefix": _each(lambda line: f"(Worker_TP0 pid=4121) ERROR 03-02 09:14:00 [executor.py:71] {line}"),
    "docker": _each(lambda line: f"#12 41.07 {line}"),
    "quoted": _each(lambda line: f"> {line}"),
    "unindented": _each(str.strip),
    "indented": _each(lambda line: f"    {line}"),
    "wrapped at 80": _hard_wrap(80),
    "wrapped at 120": _hard_wrap(120),
    "wrapped at 97": _hard_wrap(97),
    "wrapped at words": _word_wrap,
    "eaten templates": _eat_tags,
    "prose": lambda log: (
        f"Hi, I can't get this to work, the error is not clear to me.\n\n```\n{log}```\n\nAny idea? Thanks!\n"
    ),
    "prose without fences": lambda log: (
        f"Running the model fails and I do not know why:\n{log}\nEnvironment: Ubuntu 22.04\n"
    ),
    "pytest": _pytest,
    "jupyter": _jupyter,
    "jupyter with links": lambda log: _jupyter(log, links=True),
    "cut off": _cut_off,
    "twice": lambda log: f"{log}\nretrying\n{log}",
}

"""A JUnit report, which most CI systems can show."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree


def _printable(text: str) -> str:
    """XML cannot hold control characters or bytes that are no text, even escaped."""
    return "".join(filter(str.isprintable, text))


def write(path: str, suite: str, tests: Sequence[tuple[str, str | None, str]]) -> None:
    """A test is a name, an outcome ("failure", "error", "skipped", or None for a pass) and a message."""
    seen = Counter(outcome for _, outcome, _ in tests)
    counts = {"tests": len(tests), "failures": seen["failure"], "errors": seen["error"], "skipped": seen["skipped"]}
    root = ElementTree.Element("testsuite", {key: str(count) for key, count in counts.items()}, name=suite)
    for name, outcome, message in tests:
        test = ElementTree.SubElement(root, "testcase", classname="reducer", name=_printable(name))
        if outcome:
            ElementTree.SubElement(test, outcome, message=_printable(message))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)

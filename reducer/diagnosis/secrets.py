"""Learns the user's secrets before the first run, so that none gets into a signature or outlives its context."""

import os
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from ..contracts import Case, privacy

MOST_READ = 1 << 20  # So many bytes are searched, the smallest files first. What is shared is searched whole.


def remember_those_of(case: Case[Any]) -> None:
    privacy.remember_secrets_in("", "\n".join(case.command.line))
    for flag, value in pairwise(" ".join(case.command.line).split()):
        if flag.startswith("--") and "=" not in flag:
            privacy.remember_secrets_in("", f"{flag}={value}")
    texts, left = {name: each for name, each in case.files.items() if isinstance(each, bytes)}, MOST_READ
    for name in sorted(texts, key=lambda name: (not privacy.is_credentials_file(name), len(texts[name]))):
        if (left := left - len(texts[name])) >= 0:
            privacy.remember_secrets_in(name, texts[name].decode(errors="surrogateescape"))


def remember_variables(withheld: Iterable[str]) -> None:
    for name in withheld:
        if name.startswith("$"):
            privacy.remember(os.environ.get(name[1:], ""))

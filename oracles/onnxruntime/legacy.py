"""Bundles of release 0.1 carry a comparison that writes no records. This reads the line that it prints instead."""

import re

from reducer.contracts import Signature

_WRONG = re.compile(r"^Wrong result against (\w+) in .*, (values|shape|emptiness|finiteness): .*$", re.MULTILINE)


def wrong_result(output: str) -> Signature | None:
    if not (line := _WRONG.search(output)):
        return None
    against, kind = line.groups()
    summary = f"wrong result: differs in {kind} from the {against} run"
    return Signature("mismatch", summary, f"onnxruntime {against} {kind}", excerpt=line[0])

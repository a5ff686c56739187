"""Write to `build` what tells one build of Mirage from another. It has no wheels, so every user builds their own."""

import contextlib
import hashlib
import json
import re
from importlib import metadata
from pathlib import Path

import mirage


def main() -> None:
    core = Path(mirage.core.__file__).read_bytes()
    facts = [f"core library sha256 {hashlib.sha256(core).hexdigest()[:16]}"]
    with contextlib.suppress(metadata.PackageNotFoundError, KeyError):
        origin = json.loads(metadata.distribution("mirage-project").read_text("direct_url.json") or "{}")
        facts.insert(0, f"commit {origin['vcs_info']['commit_id']}")
    compilers = {each.decode() for each in re.findall(rb"GCC: \([ -~]*?\) ([\d.]+)", core)}
    facts += [f"GCC {version}" for version in sorted(compilers)]
    facts.append("assertions on" if b"__assert_fail" in core else "assertions off")
    with contextlib.suppress(metadata.PackageNotFoundError):
        facts.append(f"z3 {metadata.version('z3-solver')}")
    Path("build").write_text(f"Mirage {mirage.__version__} ({', '.join(facts)})")


if __name__ == "__main__":
    main()

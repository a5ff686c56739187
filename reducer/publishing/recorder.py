"""Keeps the bundle up to date while a shrink runs, so that it is usable whenever the shrink stops."""

import contextlib
import threading
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..bundle import script
from ..bundle.folder import Folder
from ..bundle.publish import encode
from ..bundle.report import PassRecord, Report, Status
from ..bundle.sharing import LOCAL
from ..contracts import Case, Files, ReducerError, Signature
from ..diagnosis.executors import memory_limit
from ..diagnosis.stored import STATE, Stored, state_of, toolchain_fingerprint
from ..diagnosis.workbench import Workbench
from ..progress import Progress
from ..search.session import ShrinkSession
from ..verdicts.store import VerdictStore
from ..verdicts.target import Outcome
from . import original
from .original import set_aside_if_another

VERDICTS = ".local/verdicts"
LOG_LIMIT = 200_000  # crash.log keeps this many characters, from the two ends of the output.
MOST_OTHERS = 20
_OF_AN_EARLIER_RESULT = ("issue.md", "repro.zip")
_OF_AN_EARLIER_INPUT = ("requirements.txt", "ir", "other", "bisect", ".local/bisect", VERDICTS)


class Recorder:
    def __init__(
        self,
        folder: Folder,
        bench: Workbench,
        session: ShrinkSession,
        stored: Stored | None,
        started: float,
        progress: Progress,
    ) -> None:
        self._folder, self._bench, self._session, self._started = folder, bench, session, started
        self.earlier = earlier = stored.report if stored else None
        if not stored and (aside := set_aside_if_another(folder, bench, session.signature)):
            progress.note(f"{folder.path.name} held the result of another input, which is now in {aside.name}.")
        self._toolchain = toolchain_fingerprint(bench.request, bench.case.command)
        self._lock = threading.Lock()
        self._others: dict[str, tuple[Case[Any], Signature]] = {}
        self._copied: dict[str, Path] = {}
        self._unsaved: set[str] = set()
        self._rate = earlier.rate_before if earlier else session.judge.target.rate
        self._written = {*_OF_AN_EARLIER_RESULT, *(() if earlier else _OF_AN_EARLIER_INPUT)}
        with contextlib.suppress(ReducerError):
            old = earlier or Report.read(folder.path)
            self._written |= {*old.files, *old.drivers}
        self.save("interrupted", None if stored else original.record(bench))
        self._written -= {name for name in self._written if name.startswith(LOCAL)}
        session.on_gain.append(lambda: self.save("interrupted"))
        session.judge.keep_verdicts(VerdictStore(folder.path / VERDICTS), self._toolchain, self._keep_other_crash)

    def save(self, status: Status, extra: Files | None = None, **details: Any) -> Report:
        case, request, target = self._session.best, self._bench.request, self._session.judge.target
        with self._lock:  # Another place of a bad pointer may have turned out to be the target's own.
            own = {key for key, (_, signature) in self._others.items() if target.includes(signature)}
            self._others = {key: each for key, each in self._others.items() if key not in own}
            self._unsaved -= own
        self._written |= {f"other/{key}" for key in own}
        owned = {**case.files, **(extra or {})}
        shared = [name for name in owned if name not in case.command.drivers and not name.startswith(LOCAL)]
        report = replace(self._report(status, shared), **details)
        files = {
            **owned,
            **script.files(case, request, report.signature.summary),
            **self._other_files(replace(report, status="interrupted", user_fault=None, evidence="")),
            "crash.log": _log(self._session.output),
            STATE: state_of(request, case.command, self._toolchain),
            "report.json": encode(report),
        }
        # Large data is copied in once, not at every gain.
        linked = {name: content for name, content in files.items() if isinstance(content, Path)}
        present = {name for name, path in linked.items() if path in (self._folder.path / name, self._copied.get(name))}
        changed = {name: content for name, content in files.items() if name not in present}
        self._folder.commit(changed, self._written - present, case.files)
        self._copied = linked
        self._written = set(owned)
        return report

    def _report(self, status: Status, files: list[str]) -> Report:
        bench, session, earlier = self._bench, self._session, self.earlier
        case, options, public = session.best, bench.request.options, script.shareable(session.best.command)
        calls, gains = Counter(dict(bench.calls.by_pass)), Counter(session.gains)
        for record in earlier.passes if earlier else ():
            calls[record.name] += record.calls
            gains[record.name] += record.gain
        signature = session.judge.criterion.read(session.run) or session.signature
        deciding = {name: getattr(options, name) for name in ("match", "target", "timeout", "keep_command", "settings")}
        deciding |= {"memory": memory_limit(options)} if signature.kind == "memory" else {}
        with self._lock:
            others = {key: found.summary for key, (_, found) in self._others.items()}
        return Report(
            bundle=self._folder.path,
            status=status,
            repro=case.program.name,
            command=list(public.line),
            signature=signature,
            before=earlier.before if earlier else bench.case.program.stats,
            after=case.program.stats,
            calls=calls.total(),
            seconds=round(time.monotonic() - self._started + (earlier.seconds if earlier else 0), 2),
            strategy=bench.choices.strategy,
            oracle=bench.choices.oracle,
            wrapper=bench.choices.wrapper,
            wrapper_words=len(public.wrapper),
            passes=[PassRecord(name, calls[name], gains[name]) for name in {**calls, **gains}],
            env=dict(public.env),
            drivers=list(public.drivers),
            files=files,
            data=list(case.command.data),
            facts=earlier.facts if earlier else [],
            options={name: value for name, value in deciding.items() if value},
            rate_before=self._rate,
            rate_after=session.judge.target.rate,
            notes=list(session.notes),
            accidents=dict(bench.calls.accidents),
            others={**(earlier.others if earlier else {}), **others},
            tracker=session.plan.tracker,
            sections=earlier.sections if earlier else {},
        )

    def _keep_other_crash(self, case: Case[Any], outcome: Outcome) -> None:
        """Called from the workers' threads."""
        with self._lock:
            if outcome.verdict == "other" and outcome.signature:
                known = self._others.get(outcome.signature.id)
                smaller = known and case.program.stats.bytes < known[0].program.stats.bytes
                if smaller or (not known and len(self._others) < MOST_OTHERS):
                    self._others[outcome.signature.id] = case, outcome.signature
                    self._unsaved.add(outcome.signature.id)

    def _other_files(self, main: Report) -> Files:
        with self._lock:
            fresh, self._unsaved = {key: self._others[key] for key in self._unsaved}, set()
        files: dict[str, bytes | Path] = {}
        for key, (case, signature) in fresh.items():  # Each is a bundle that has not been shrunk yet.
            request, public, stats = self._bench.request, script.shareable(case.command), case.program.stats
            own = {**case.files, **script.files(case, request, signature.summary)}
            own["crash.log"] = _log(signature.excerpt or signature.summary)
            own[STATE] = state_of(request, case.command, self._toolchain)
            names = [name for name in case.files if name not in case.command.drivers]
            about = {"repro": case.program.name, "command": list(public.line), "env": dict(public.env)}
            about |= {"drivers": list(public.drivers), "files": names, "data": list(case.command.data)}
            fresh_start: dict[str, Any] = {"calls": 0, "seconds": 0, "passes": [], "notes": [], "others": {}, **about}
            fresh_start |= {"rate_before": 1.0, "rate_after": 1.0, "sections": {}, "facts": []}
            own["report.json"] = encode(replace(main, signature=signature, before=stats, after=stats, **fresh_start))
            files |= {f"other/{key}/{name}": content for name, content in own.items()}
        return files


def _log(output: str) -> bytes:
    if len(output) > LOG_LIMIT:
        output = f"{output[: LOG_LIMIT // 2]}\n[cut]\n{output[-LOG_LIMIT // 2 :]}"
    return output.encode(errors="replace")

"""One way to run candidates: forked from a warm server, with the hooks in place, and with settings for them."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from reducer.contracts import Case, Files, Job, Warm
from reducer.contracts.recording import SITE, SPOOL

from ..common import hooks
from ..common.command import starts_python
from ..common.drivers.hooks import Watch
from ..common.drivers.imports import PACKAGE
from ..common.drivers.runtime import SETTINGS, Record

SPOOL_FOLDER = "reducer_spool"


@dataclass(frozen=True)
class Probe:
    """Call it with a case to get a job, so it serves as the job of a plan or of an alternative."""

    plain: Callable[[Case[Any]], Job]
    warm: Warm
    files: Files  # These are the hooks.
    env: Mapping[str, str]
    settings: tuple[Record, ...] = ()  # Of two of a kind, the later counts.
    needs_gpu: bool = True  # Otherwise it does without the GPU that the plain job asks for.
    skipped_words: int = 0  # So many words after the interpreter name a driver, for which the settings stand.

    def having(self, *settings: Record) -> Self:
        return replace(self, settings=(*self.settings, *settings))

    def __call__(self, case: Case[Any]) -> Job:
        if not starts_python(case.command):
            return self.cold(case) if self.settings else self.plain(case)
        job = self._hooked(case)
        argv = (
            job.argv[0],
            "-m",
            f"{PACKAGE}.python.drivers.probe",
            self._encoded,
            *job.argv[1 + self.skipped_words :],
        )
        files = {**job.files, **hooks.packaged("python/probe")}
        return replace(job, argv=argv, files=files, env={**job.env, **self.env}, warm=self.warm)

    def cold(self, case: Case[Any]) -> Job:
        """The command as it is. The hooks reach its Python processes as they do those of a live job."""
        job = self._hooked(case)
        paths = (SITE, job.env.get("PYTHONPATH") or os.environ.get("PYTHONPATH"))
        env = {SETTINGS: self._encoded, "PYTHONPATH": os.pathsep.join(filter(None, paths))}
        return replace(job, env={**job.env, **env, SPOOL: SPOOL_FOLDER if job.collect else None})

    def _hooked(self, case: Case[Any]) -> Job:
        job, is_watched = self.plain(case), any(isinstance(each, Watch) for each in self.settings)
        collect = (f"{SPOOL_FOLDER}/**/*",) if is_watched else ()
        return replace(job, files={**job.files, **self.files}, collect=collect, gpu=job.gpu and self.needs_gpu)

    @property
    def _encoded(self) -> str:
        return "\n".join(each.encode() for each in self.settings)

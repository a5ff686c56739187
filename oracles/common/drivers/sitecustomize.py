"""Python runs this as it starts, in each process of a watched job. It then runs the job's own `sitecustomize`."""

import os
import sys

_SITE = os.path.dirname(os.path.abspath(__file__))


def _install() -> None:
    """The hooks' package is put in place by hand, so that nothing else is added to the job's path."""
    package = type(sys)("reducer_probe")
    package.__path__ = [os.path.dirname(_SITE)]
    sys.modules.setdefault("reducer_probe", package)
    __import__("reducer_probe.common.drivers.imports", fromlist=["install"]).install()


def _run_the_jobs_own() -> None:
    sys.path[:] = [path for path in sys.path if os.path.abspath(path) != _SITE]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


try:
    _install()
finally:
    _run_the_jobs_own()

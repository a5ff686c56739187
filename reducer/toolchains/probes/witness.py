"""Installed as `sitecustomize`: writes down each module as it is imported, so an abort loses none."""

from __future__ import annotations

import os
import sys

_LOG = os.open(os.environ.get("REDUCER_RECORDS", os.devnull), os.O_WRONLY | os.O_CREAT | os.O_APPEND)


class Witness:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        # The second level tells the owners of a namespace package apart.
        if name.count(".") <= 1 and name.replace(".", "_").isidentifier():
            os.write(_LOG, b'{"kind": "import", "module": "%s"}\n' % name.encode())


sys.meta_path.insert(0, Witness)

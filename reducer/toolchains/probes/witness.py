"""Installed as `sitecustomize`: writes down each module as it is imported, so an abort loses none."""

from __future__ import annotations

import os
import sys

_LOG = os.open(os.path.join(os.path.dirname(__file__), "loaded"), os.O_WRONLY | os.O_CREAT | os.O_APPEND)


class Witness:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name.count(".") <= 1:  # the second level tells the owners of a namespace package apart
            os.write(_LOG, name.encode() + b"\n")


sys.meta_path.insert(0, Witness)

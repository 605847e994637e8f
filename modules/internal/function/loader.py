"""Imports the `alarmloop` package from code.json. In a function's zip, this file is alarmloop.py.

Terraform plans a zip of three files many times faster than one with an entry for each module.
Tracebacks still show each module's own path, line numbers and source.
"""

import json
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import spec_from_file_location
from pathlib import Path

ROOT = Path(__file__).parent
SOURCES: dict[str, str] = json.loads((ROOT / "code.json").read_bytes())


class Loader(SourceFileLoader):
    """Loads a module as if the files in code.json lay beside it."""

    @classmethod
    def find_spec(cls, name: str, path: object, target: object = None) -> ModuleSpec | None:
        """Returns None for a module that is not in code.json, so that Python looks elsewhere."""
        stem = name.replace(".", "/")
        for file in (f"{stem}/__init__.py", f"{stem}.py"):
            if file in SOURCES:
                return spec_from_file_location(name, loader=cls(name, f"{ROOT}/{file}"))
        return None

    def get_data(self, path: str) -> bytes:
        return SOURCES[path.removeprefix(f"{ROOT}/")].encode()


sys.meta_path.insert(0, Loader)
# The real package takes this module's place.
del sys.modules["alarmloop"]
import_module("alarmloop")

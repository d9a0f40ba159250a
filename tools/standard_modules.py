"""Writes src/cost/timeline_stdlib.txt: the modules of the standard library that importing PyTorch loads.

A user's file cannot have one of these names without hiding the module. It can be called `trace.py`.
"""

import importlib
import runpy  # noqa: F401 - `python -m` starts there.
import sys
from pathlib import Path

if __name__ == "__main__":
    version = importlib.import_module("torch").__version__
    lines = [f"# Written by tools/standard_modules.py from PyTorch {version}."]
    lines += sorted(sys.stdlib_module_names & sys.modules.keys())
    (Path(__file__).resolve().parent.parent / "src/cost/timeline_stdlib.txt").write_text("\n".join([*lines, ""]))

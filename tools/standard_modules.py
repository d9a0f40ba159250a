"""Writes src/cost/timeline_stdlib.txt: the modules of the standard library that importing PyTorch loads.

A user's file cannot have one of these names without hiding the module. It can be called `trace.py`.
"""

import runpy  # noqa: F401 - `python -m` starts there.
import sys

import torch  # noqa: F401
from table_files import merge_table, source_folder

if __name__ == "__main__":
    # Only Python 3.14 and later have `compression`. Before that, it is a likely name for a user's file.
    loaded = (sys.stdlib_module_names & sys.modules.keys()) - {"compression"}
    merge_table(source_folder(__doc__) / "cost/timeline_stdlib.txt", loaded)

"""Merges what the installed PyTorch says into a table that other releases wrote.

fxpart reads the files of many releases, so a table keeps what a later release drops. Its header lists the releases
that went into it. To correct a table rather than add to it, delete it and run its script under each, oldest first.
"""

import argparse
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import torch


def source_folder(description: str | None) -> Path:
    """Reads a generator's command line."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    default = Path(__file__).resolve().parent.parent / "src"
    parser.add_argument("--source", type=Path, default=default, help="the folder that holds the tables")
    return Path(parser.parse_args().source)


def key_of(line: str) -> str:
    """The first word, or a schema's name."""
    return re.split(r"[ (]", line, maxsplit=1)[0]


def keep_newer(older: str, newer: str) -> str:
    return newer


def keep_older(older: str, newer: str) -> str:
    return older


def releases_in(text: str) -> set[tuple[int, int]]:
    return {(int(major), int(minor)) for major, minor in re.findall(r"(\d+)\.(\d+)[^\s,]*", text)}


def merge_table(
    file: Path,
    lines: Iterable[str],
    combine: Callable[[str, str], str] = keep_newer,
    dropped: Iterable[str] = (),
) -> list[str]:
    """Adds `lines` to the table, removes the keys in `dropped`, and returns the table's lines.

    Where two releases disagree about a key, `combine` gets the older's line and the newer's, and its choice is printed.
    """
    header, *stored = file.read_text().splitlines() if file.exists() else [""]
    releases = releases_in(f"{header} {torch.__version__}")
    is_newest = max(releases) in releases_in(torch.__version__)
    table = {key_of(line): line for line in stored}
    for line in sorted(set(lines)):
        known = table.setdefault(key_of(line), line)
        if known != line:
            older, newer = (known, line) if is_newest else (line, known)
            kept = table[key_of(line)] = combine(older, newer)
            print(f"{file.name}:\n  older {older}\n  newer {newer}\n  kept  {kept}")
    merged = sorted(table[key] for key in table.keys() - set(dropped))
    listed = ", ".join(f"{major}.{minor}" for major, minor in sorted(releases))
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join([f"# Written by tools/{Path(sys.argv[0]).name} from PyTorch {listed}.", *merged, ""]))
    return merged

"""Times every command on graphs of 100,000 and 1,000,000 nodes, and prints a Markdown table for each shape.

scale.py TOOLS_FOLDER [SHAPE...]
"""

import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import shapes

SIZES = (100_000, 1_000_000)
# These commands' JSON grows with the graph.
LARGE_JSON = ("partitions", "sequence", "split")


def cost(command: list[str], runs: int) -> tuple[float, float]:
    """The mean processor seconds of a whole process, and its peak megabytes."""
    samples = []
    for _ in range(runs):
        timed = ["time", "-f", "%U %S %M", *command]
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
        user, system, kilobytes = map(float, done.stderr.splitlines()[-1].split())
        samples.append(user + system)
    return statistics.mean(samples), kilobytes * 1024 / 1e6


def questions(file: Path) -> list[list[str]]:
    asked = shapes.questions(file)
    return asked + [[*question, "--json"] for question in asked if question[0] in LARGE_JSON]


def bench(tools: Path, shape: str, folder: Path) -> None:
    small, large = (shapes.write(shape, size, folder / f"{size}.json") for size in SIZES)
    sax, _ = cost([str(tools / "fxpart-floor"), "sax", str(large)], runs=3)
    print(f"\n`{shape}`, {large.stat().st_size / 1e6:.0f} MB of JSON; a bare SAX pass takes {sax:.2f} s\n")
    print("| Command | Seconds | Ratio to 100,000 | MB | Ratio to 100,000 |\n|---|--:|--:|--:|--:|")
    for few, many in zip(questions(small), questions(large), strict=True):
        seconds, megabytes = cost([str(tools / "fxpart"), *few], runs=4)
        more_seconds, more_megabytes = cost([str(tools / "fxpart"), *many], runs=1)
        ratios = f"{more_seconds / seconds:.1f} | {more_megabytes:,.0f} | {more_megabytes / megabytes:.1f}"
        name = f"{few[0]} --json" if "--json" in few else few[0]
        print(f"| `{name}` | {more_seconds:.2f} | {ratios} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for name in sys.argv[2:] or ["blocks"]:
            bench(Path(sys.argv[1]), name, Path(temporary))

"""Counts test cases, prints "N passed, N failed", and fails if any did.

tally.py TESTLOG    reads Meson's testlog.json
tally.py -- COMMAND...    runs the command, and reads what it prints
"""

import json
import re
import subprocess
import sys
from pathlib import Path


def counts(output: str) -> tuple[int, int]:
    """Reads the summary of doctest or of unittest. Any other program is one case. A skipped case is none."""
    if doctest := re.search(r"test cases: +(\d+) \| +\d+ passed \| +(\d+) failed", output):
        return int(doctest[1]), int(doctest[2])
    if unittest := re.search(r"^Ran (\d+) tests? in", output, re.M):
        skipped = re.search(r"^(?:OK|FAILED) \(.*skipped=(\d+)", output, re.M)
        failures = set(re.findall(r"^(?:FAIL|ERROR): (\w+ \S+)", output, re.M))
        return int(unittest[1]) - (int(skipped[1]) if skipped else 0), len(failures)
    return 1, 0


def runs(arguments: list[str]) -> list[tuple[str, bool]]:
    """The output of each test program, and whether it succeeded."""
    if arguments[0] == "--":
        done = subprocess.run(arguments[1:], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
        print(done.stdout, end="")
        return [(done.stdout, done.returncode == 0)]
    logged = map(json.loads, Path(arguments[0]).read_text().splitlines())
    return [(run.get("stdout", "") + run.get("stderr", ""), run["result"] == "OK") for run in logged]


def main(arguments: list[str]) -> int:
    passed = failed = 0
    for output, succeeded in runs(arguments):
        cases, failures = counts(output)
        if not succeeded or cases == 0:
            failures = max(failures, 1)
        passed += max(cases - failures, 0)
        failed += failures
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

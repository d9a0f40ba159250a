"""Counts the test cases in Meson's testlog.json, prints "N passed, N failed", and fails if any did."""

import json
import re
import sys
from pathlib import Path


def counts(output: str) -> tuple[int, int]:
    """Reads the summary of doctest or of unittest. Any other program is one case."""
    if doctest := re.search(r"test cases: +(\d+) \| +\d+ passed \| +(\d+) failed", output):
        return int(doctest[1]), int(doctest[2])
    if unittest := re.search(r"^Ran (\d+) tests? in", output, re.M):
        return int(unittest[1]), len(set(re.findall(r"^(?:FAIL|ERROR): (\w+ \S+)", output, re.M)))
    return 1, 0


def main(log: Path) -> int:
    passed = failed = 0
    for line in log.read_text().splitlines():
        run = json.loads(line)
        cases, failures = counts(run.get("stdout", "") + run.get("stderr", ""))
        if run["result"] != "OK" or cases == 0:
            failures = max(failures, 1)
        passed += max(cases - failures, 0)
        failed += failures
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))

"""Runs clang-tidy on every C++ file: tidy.py BUILD_DIRECTORY [PATH_PREFIX...]

Most of clang-tidy's time goes into the headers of other libraries, so files that share a top folder and their flags
are checked as one. Its analyzer looks into included files only from a file named UnifiedSource.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# The flags are GCC's, and clang knows only most.
EXTRA_FLAGS = ["-w", "-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000"]
KEPT_FLAG = re.compile(r"-(I|isystem|D|std=|pthread)")


def sources_of(part: dict[str, list[str]]) -> list[Path]:
    """In a unity build Meson lists only the files that include the sources."""
    joined = [Path(name) for name in part.get("generated_sources", []) if "-unity" in name]
    included = [name for file in joined for name in re.findall("#include<(.*)>", file.read_text())]
    return [Path(name) for name in part.get("sources", []) + included]


def flags_by_file(build: Path) -> dict[Path, tuple[str, ...]]:
    targets = json.loads((build / "meson-info" / "intro-targets.json").read_text())
    return {
        source.resolve(): tuple(flag for flag in part["parameters"] if KEPT_FLAG.match(flag))
        for target in targets
        for part in target["target_sources"]
        for source in sources_of(part)
    }


def check(build: Path, number: int, flags: tuple[str, ...], files: list[Path]) -> bool:
    unified = build / "tidy" / f"UnifiedSource{number}.cpp"
    unified.parent.mkdir(exist_ok=True)
    unified.write_text("".join(f'#include "{file}"  // NOLINT(bugprone-suspicious-include)\n' for file in files))
    checked = unified if len(files) > 1 else files[0]
    command = ["clang-tidy-22", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", str(checked), "--"]
    done = subprocess.run([*command, *flags, *EXTRA_FLAGS], cwd=build, capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main(build: Path, prefixes: list[str]) -> int:
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "*.cpp"]
    names = subprocess.check_output(listing, cwd=ROOT, text=True).splitlines()
    known = flags_by_file(build)
    groups: dict[tuple[Path, tuple[str, ...]], list[Path]] = defaultdict(list)
    for file in (ROOT / name for name in names if name.startswith(tuple(prefixes or [""]))):
        if file not in known:
            sys.exit(f"{file.relative_to(ROOT)} is in no target of {build}")
        stands_alone = re.search(r"^int main\(|IMPLEMENT_WITH_MAIN|^void\* operator new", file.read_text(), re.M)
        top_folder = ROOT / file.relative_to(ROOT).parts[0]
        groups[file if stands_alone else top_folder, known[file]].append(file)
    largest_first = sorted(groups.items(), key=lambda group: -sum(file.stat().st_size for file in group[1]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        jobs = [pool.submit(check, build, i, flags, files) for i, ((_, flags), files) in enumerate(largest_first)]
    return 0 if all(job.result() for job in jobs) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))

"""The first release's programs and files, taken from the git history."""

import re
import shlex
import subprocess
import sys
import unittest

from command import ROOT

RELEASE = "b9cd2a27e1da9c01419de6e1584904df9efda12c"


def unpack_release(folder):
    """Skips the test, and says why, in a shallow clone or a copy without history."""
    if subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=ROOT, capture_output=True).returncode != 0:
        reason = f"the released programs were NOT checked: this clone lacks {RELEASE[:7]}; try git fetch --unshallow"
        print(f"\nSKIPPED: {reason}", file=sys.stderr)
        raise unittest.SkipTest(reason)
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)


def released_programs(folder):
    """The source file of each program. The command's files become one, which compiles several times faster."""
    command = folder / "fxpart.cpp"
    includes = [f'#include "{source}"\n' for source in sorted(folder.glob("tools/cli/*.cpp"))]
    command.write_text('#define FXPART_VERSION "released"\n' + "".join(includes))
    return [command, *sorted(folder.glob("examples/*.cpp"))]


def released_command_lines(folder):
    """The arguments of each session in the release's manual, and a use of each command that has none."""
    pages = [folder / "README.md", *sorted(folder.glob("docs/*.md"))]
    lines = [line for page in pages for line in re.findall(r"^\$ fxpart (.*)", page.read_text(), re.M)]
    (folder / "fused.json").write_text('[["linear", "select", "tanh"]]')
    lines += [
        "info examples/classifier.pt2",
        "nodes examples/classifier.pt2",
        "sources examples/classifier.pt2",
        "split examples/classifier.pt2 --support examples/npu_support.json",
        "validate test/fixtures/mutating.default.torch2.13.pt2 --partitions fused.json",
        "extract examples/classifier.pt2 --module block",
        "convert examples/classifier.pt2",
        "draw examples/classifier.pt2",
        "presets",
    ]
    return [shlex.split(line) for line in lines]

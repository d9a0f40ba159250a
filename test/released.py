"""The first release's programs and files, taken from the git history."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import unittest
from importlib.util import find_spec
from pathlib import Path

from command import ROOT, CommandTest

RELEASE = "b9cd2a27e1da9c01419de6e1584904df9efda12c"

# Where a released test pinned what a later release may change: its file, what it said, and what holds now.
AMENDMENTS = [
    # A preset was added.
    ("python/test_queries.py", '["transformer", "xnnpack"]', '["transformer", "x86", "xnnpack"]'),
    ("cli/test_commands.py", "there are transformer and xnnpack", "there are transformer, x86, xnnpack"),
    # What was refused now works.
    ("cli/test_commands.py", '"--budget", "3"], "budget of 3 steps"', '"--budget", "2"], "budget of 2 steps"'),
    ("cli/test_commands.py", '["split", EXAMPLE, "--module", "head"]', '["info", EXAMPLE, "--module", "head"]'),
    ("unit/quant_test.cpp", '{"version": 2}', '{"version": 3}'),
    # The page words a pattern's dead end better than `explain_match` does.
    ("unit/view_test.cpp", "is explain_match's\")", "is explain_match's\" * doctest::skip())"),
    # A support entry that selects no call gets a warning.
    ("cli/test_mistakes.py", r'aten.gelu(x)", r"\A\Z"', r'aten.gelu(x)", r"\A(.* selects no call of this graph\n)?\Z"'),
    ("cli/test_mistakes.py", '("aten.relu,aten.relu_", "relu", "aten.gelu")', '["relu"]'),
    # These two check the release's own help and manual.
    ("cli/test_commands.py", "def test_every_command_has_help", "def every_command_has_help"),
    ("python/test_graph.py", "def test_every_public_name_is_documented", "def every_public_name_is_documented"),
]

# Runs unittest with one allowance: where a test compares JSON objects, today's may have further keys.
RUNNER = """
import unittest

def without_new_keys(actual, expected):
    if isinstance(actual, dict) and isinstance(expected, dict) and expected:
        return {key: without_new_keys(value, expected[key]) for key, value in actual.items() if key in expected}
    if isinstance(actual, list) and isinstance(expected, list) and len(actual) == len(expected):
        return list(map(without_new_keys, actual, expected))
    return actual

exactly = unittest.TestCase.assertEqual
unittest.TestCase.assertEqual = lambda self, a, b, *rest: exactly(self, without_new_keys(a, b), b, *rest)
unittest.main(None)
"""


def unpack_release(folder):
    """Skips the test, and says why, in a shallow clone or a copy without history."""
    if subprocess.run(["git", "cat-file", "-e", RELEASE], cwd=ROOT, capture_output=True).returncode != 0:
        reason = f"the released programs were NOT checked: this clone lacks {RELEASE[:7]}; try git fetch --unshallow"
        print(f"\nSKIPPED: {reason}", file=sys.stderr)
        raise unittest.SkipTest(reason)
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    for name, old, new in AMENDMENTS:
        file = folder / "test" / name
        before, after = file.read_text().split(old)
        file.write_text(before + new + after)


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


class ReleasedSuites(CommandTest):
    """Runs the release's own tests on today's package and command."""

    @classmethod
    def setUpClass(cls):
        cls.release = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        unpack_release(cls.release)

    def check_suite(self, folder, *modules):
        paths = [Path(find_spec("fxpart").origin).parent.parent, self.release / "test", self.release / "test" / folder]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        command = [sys.executable, "-c", RUNNER, *modules]
        done = subprocess.run(command, cwd=self.release, env=environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stderr, r"Ran \d\d+ tests")

"""The two promises: the first release's own tests still pass on today's package and command, and its files open.

Those tests are programs and command lines written against the release, and they write graph JSON and rule, preset and
support files as it took them.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import fxpart
from command import CommandTest
from released import unpack_release

# Where a released test pinned what a later release may change: its file, what it said, and what holds now.
AMENDMENTS = [
    # A preset was added.
    ("python/test_queries.py", '["transformer", "xnnpack"]', '["transformer", "x86", "xnnpack"]'),
    ("cli/test_commands.py", "there are transformer and xnnpack", "there are transformer, x86, xnnpack"),
    # What was refused now works.
    ("cli/test_commands.py", '"--budget", "3"], "budget of 3 steps"', '"--budget", "2"], "budget of 2 steps"'),
    ("cli/test_commands.py", '["split", EXAMPLE, "--module", "head"]', '["info", EXAMPLE, "--module", "head"]'),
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


class Released(CommandTest):
    @classmethod
    def setUpClass(cls):
        cls.release = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        unpack_release(cls.release)
        for name, old, new in AMENDMENTS:
            file = cls.release / "test" / name
            before, after = file.read_text().split(old)
            file.write_text(before + new + after)

    def check_suite(self, folder, *modules):
        paths = [Path(fxpart.__file__).parent.parent, self.release / "test", self.release / "test" / folder]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, paths))}
        command = [sys.executable, "-c", RUNNER, *modules]
        done = subprocess.run(command, cwd=self.release, env=environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stderr, r"Ran \d\d+ tests")

    def test_its_python_programs(self):
        self.check_suite("python", "test_graph", "test_queries")

    def test_its_command_lines(self):
        self.check_suite("cli", "test_commands", "test_files", "test_inspect", "test_mistakes", "test_view")

    def test_its_files_of_each_format(self):
        model = self.release / "examples" / "classifier.pt2"
        readers = {
            "fxpart.graph": ["info"],
            "fxpart.rules": ["sources", model, "--rules"],
            "fxpart.preset": ["quant", model, "--preset"],
            "fxpart.support": ["split", model, "--support"],
        }
        formats = {file: json.loads(file.read_text()).get("format") for file in self.release.rglob("*.json")}
        self.assertEqual(set(formats.values()) - {None}, set(readers))
        for file, name in formats.items():
            if name:
                with self.subTest(file.name):
                    self.assertTrue(self.ask(*readers[name], file))

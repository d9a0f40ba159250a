"""Runs the fxpart command for the tests that are written in Python."""

import contextlib
import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "test" / "fixtures"
EXAMPLE = ROOT / "examples" / "classifier.pt2"
FXPART = os.environ.get("FXPART", str(ROOT / "build" / "tools" / "fxpart"))


def fixture(name):
    return FIXTURES / f"{name}.torch2.13.pt2"


def needs_viewer(test):
    """Skips a test or a class of them if the command was built without the viewer."""
    refusal = subprocess.run([FXPART, "view", EXAMPLE, "-o", "-"], capture_output=True).stderr
    return unittest.skipIf(b"no viewer" in refusal, "built without the viewer")(test)


def read_terminal(screen, until=None):
    """Reads up to the text `until`, or until the other side closes. A terminal hands one write over in pieces."""
    text = b""
    with contextlib.suppress(OSError):
        while not (until and until in text) and (piece := os.read(screen, 4096)):
            text += piece
    return text


class CommandTest(unittest.TestCase):
    maxDiff = None

    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, content):
        file = self.folder / name
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        file.write_bytes(content)
        return file

    def run_fxpart(self, *args, status=0, stdin=b"", env=None):
        """Returns standard output and standard error."""
        command = [FXPART, *map(str, args)]
        done = subprocess.run(command, input=stdin, capture_output=True, env={**os.environ, **(env or {})}, timeout=120)
        errors = done.stderr.decode()
        self.assertEqual(done.returncode, status, errors)
        self.assertNotRegex(errors, "Sanitizer|runtime error")
        return done.stdout.decode(), errors

    def ask(self, *args, **options):
        return json.loads(self.run_fxpart(*args, "--json", **options)[0])

    def refusal(self, *args):
        output, errors = self.run_fxpart(*args, status=2)
        self.assertEqual(output, "")
        return errors

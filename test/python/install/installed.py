"""What must hold of an installed package, however it was installed."""

import os
import re
import shutil
import subprocess
import sys

from command import EXAMPLE, CommandTest

PROGRAM = """
import importlib.util, fxpart
assert importlib.util.find_spec("torch") is None
print(fxpart.get_source_partitions(fxpart.load("model.pt2"), ["nn.Linear"])["nn.Linear"][1].nodes)
"""
NOTICES = "THIRD_PARTY_LICENSES.txt"
# Words that one of the usual licences grants its rights with.
GRANT = r"(?i)permission\s+(is|to)\s|redistribution\s+and\s+use|hereby\s+grants"


def licences_in(notices):
    parts = re.split(r"^======== (.*) ========$", notices, flags=re.M)
    return {name.lower(): text for name, text in zip(parts[1::2], parts[2::2], strict=True)}


class InstallTest(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copy(EXAMPLE, self.folder / "model.pt2")
        self.scripts = self.folder / "env" / "bin"

    def call(self, *command, succeeds=True, **env):
        inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(command, cwd=self.folder, env=inherited | env, capture_output=True, text=True)
        self.assertEqual(done.returncode == 0, succeeds, done.stdout + done.stderr)
        return done.stdout

    def install(self, *requirement):
        """Into a new environment outside the checkout. Returns the folder of packages."""
        self.call(sys.executable, "-m", "venv", "env")
        self.call(self.scripts / "pip", "install", *requirement)
        self.assertEqual(self.call(self.scripts / "python", "-c", PROGRAM), "[linear_1]\n")
        self.assertIn("2 partitions", self.call(self.scripts / "fxpart", "partitions", "model.pt2", "-s", "nn.Linear"))
        packages = next(self.folder.glob("env/lib/python*/site-packages"))
        self.assertRegex(licences_in((packages / "fxpart" / NOTICES).read_text())["pybind11"], GRANT)
        return packages

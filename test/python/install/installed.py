"""What must hold of an installed package, however it was installed."""

import os
import shutil
import subprocess
import sys

from command import EXAMPLE, CommandTest

PROGRAM = """
import importlib.util, fxpart
assert importlib.util.find_spec("torch") is None
print(fxpart.get_source_partitions(fxpart.load("model.pt2"), ["nn.Linear"])["nn.Linear"][1].nodes)
"""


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
        return next(self.folder.glob("env/lib/python*/site-packages"))

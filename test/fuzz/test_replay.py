"""Runs each fuzz target once on each of its seeds."""

import os
import subprocess

import seeds
from command import CommandTest


class Replay(CommandTest):
    def test_no_seed_breaks_its_target(self):
        for folder in seeds.write(self.folder):
            with self.subTest(folder.name):
                files = sorted(folder.iterdir())
                env = os.environ | {"FXPART_FUZZ_TARGET": folder.name}
                command = [os.environ["FXPART_FUZZER"], *files]
                done = subprocess.run(command, env=env, cwd=self.folder, capture_output=True, errors="replace")
                self.assertEqual(done.returncode, 0, done.stderr[-4000:])
                self.assertEqual(done.stderr.count("Executed "), len(files))

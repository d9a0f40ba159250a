"""The parts of the manual that need PyTorch print what they show."""

import contextlib
import doctest
import io
import json
import os
import re
import subprocess
from pathlib import Path

from command import FXPART, ROOT, CommandTest

BUILD = Path(FXPART).parent.parent


class Sessions(CommandTest):
    def test_every_page(self):
        (self.folder / "examples").symlink_to(ROOT / "examples")
        attempted = 0
        for page in sorted(ROOT.glob("docs/*.md")):
            sessions = "\n".join(re.findall(r"^```pycon\n(.*?)^```", page.read_text(), re.M | re.S))
            test = doctest.DocTestParser().get_doctest(sessions, {}, page.name, str(page), 0)
            report = []
            with self.subTest(page.name), contextlib.chdir(self.folder):
                result = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(test, out=report.append)
                attempted += result.attempted
                self.assertEqual(result.failed, 0, "".join(report))
        self.assertGreater(attempted, 70)


class Guides(CommandTest):
    """Each guide is followed from top to bottom, in an empty folder."""

    def test_quantize(self):
        self.follow("quantize.md")

    def test_inspect_and_cut(self):
        self.follow("inspect-and-cut.md")

    def test_cpp(self):
        """The build directory stands in for the installation, which takes minutes and which test/package checks."""
        targets = json.loads((BUILD / "meson-info" / "intro-targets.json").read_text())
        libraries = [t["filename"][0] for t in targets if t["name"] == "fxpart" and t["type"].endswith("library")]
        subprocess.run(["ninja", "-C", BUILD, *(os.path.relpath(file, BUILD) for file in libraries)], check=True)
        self.follow("cpp.md", PKG_CONFIG_PATH=str(BUILD / "meson-uninstalled"), LD_LIBRARY_PATH=str(BUILD / "src"))

    def follow(self, name, **variables):
        """Saves the blocks that the text says to save, and runs the others. A `text` block is what Python printed."""
        environment = os.environ | variables | {"PATH": f"{Path(FXPART).parent}{os.pathsep}{os.environ['PATH']}"}
        page = (ROOT / "docs" / "guides" / name).read_text()
        blocks = re.findall(r"(?:Save this as `(\S+)`:\n\n)?^```(\w+)\n(.*?)^```", page, re.M | re.S)
        self.assertLessEqual({"python", "console"}, {language for _, language, _ in blocks})
        names, printed = {}, ""
        for file, language, text in blocks:
            if file:
                self.write(file, text)
            elif language == "python":
                with contextlib.chdir(self.folder), contextlib.redirect_stdout(io.StringIO()) as output:
                    exec(text, names)
                printed += output.getvalue()
            elif language == "text":
                self.assertEqual(printed, text)
                printed = ""
            elif language == "console":
                for session in re.split(r"^\$ ", text, flags=re.M)[1:]:
                    self.check_session(session, environment)
            else:
                self.assertIn("meson install", text, "only the installation may go unrun")
        self.assertEqual(printed, "")

    def check_session(self, session, environment):
        """A line `...` stands for any number of lines. Only a command that shows an error may fail."""
        command, *shown = session.splitlines()
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(command, shell=True, cwd=self.folder, env=environment, **streams)
        expected = "".join("(.*\n)*" if line == "..." else re.escape(line) + "\n" for line in shown)
        self.assertTrue(re.fullmatch(expected, done.stdout), f"$ {command}\n{done.stdout}")
        self.assertEqual(done.returncode != 0, done.stdout.startswith("error: "), command)

"""The sessions of the manual that need PyTorch print what they show."""

import contextlib
import doctest
import re

from command import ROOT, CommandTest


class Manual(CommandTest):
    def test_sessions(self):
        self.check(ROOT / "docs" / "python.md", 20)

    def test_the_executorch_page(self):
        self.check(ROOT / "docs" / "executorch.md", 10)

    def test_the_programs_page(self):
        self.check(ROOT / "docs" / "programs.md", 10)

    def test_the_page_on_live_rewrites(self):
        self.check(ROOT / "docs" / "live-rewrites.md", 10)

    def check(self, page, statements):
        sessions = "\n".join(re.findall(r"^```pycon\n(.*?)^```", page.read_text(), re.M | re.S))
        (self.folder / "examples").symlink_to(ROOT / "examples")
        report = []
        with contextlib.chdir(self.folder):
            test = doctest.DocTestParser().get_doctest(sessions, {}, page.name, str(page), 0)
            result = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(test, out=report.append)
        self.assertEqual(result.failed, 0, "".join(report))
        self.assertGreater(result.attempted, statements)

"""The docs' sessions, files and programs are run as they stand."""

import os
import re
import shlex
import subprocess

from command import FXPART, ROOT, CommandTest

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


class Docs(CommandTest):
    def test_sessions_print_what_they_show(self):
        """A line `...` stands for any number of lines."""
        sessions = [part for page in PAGES for block in blocks(page, "console") for part in block.split("$ ")[1:]]
        self.assertGreater(len(sessions), 10)
        for session in sessions:
            command, *shown = session.splitlines()
            with self.subTest(command):
                arguments = [FXPART, *shlex.split(command)[1:]]
                printed = subprocess.run(arguments, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
                expected = "".join("(.*\n)*" if line.strip() == "..." else re.escape(line) + "\n" for line in shown)
                self.assertRegex(printed.stdout, rf"\A{expected}\Z")

    def test_example_files_are_shown_as_they_are(self):
        shown = [block for page in PAGES for language in ("json", "cpp") for block in blocks(page, language)]
        for file in [*(ROOT / "examples").glob("*.json"), *(ROOT / "examples").glob("*.cpp")]:
            self.assertIn(file.read_text(), shown, file.name)

    def test_the_programs_run(self):
        def output_of(name):
            return subprocess.check_output([f"{os.environ['FXPART_EXAMPLES']}/{name}"], cwd=ROOT, text=True)

        self.assertEqual(output_of("partitions"), "head.0 feeds a ReLU\n")
        self.assertIn("2 partitions", output_of("split"))

    def test_links_lead_somewhere(self):
        for page in PAGES:
            for link in re.findall(r"\]\(([^)#:]+)[#)]", page.read_text()):
                self.assertTrue((page.parent / link).exists(), f"{page.name}: {link}")

"""The docs' sessions, files and programs are run as they stand."""

import os
import re
import shlex
import subprocess

from command import EXAMPLE, FIXTURES, FXPART, ROOT, CommandTest, fixture

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These export real models, so test/pytorch/test_manual.py runs them.
GUIDES = sorted((ROOT / "docs" / "guides").glob("*.md"))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def anchors(page):
    """The fragment of each heading, as GitHub makes it."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose, re.M)}


class Docs(CommandTest):
    def test_sessions_print_what_they_show(self):
        """A line `...` stands for any number of lines."""
        sessions = [part for page in PAGES for block in blocks(page, "console") for part in block.split("$ ")[1:]]
        self.assertGreater(len(sessions), 10)
        for session in sessions:
            command, *shown = session.splitlines()
            with self.subTest(command):
                arguments = [FXPART, *shlex.split(command)[1:]]
                printed = subprocess.run(
                    arguments, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
                )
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
        self.assertIn(output_of("fuse"), blocks(ROOT / "docs" / "library.md", "text"))

    def test_the_json_schema_agrees_with_the_reader(self):
        def fits(*files):
            instances = [part for file in files for part in ("--instance", file)]
            command = ["jsonschema", *instances, ROOT / "docs" / "graph.schema.json"]
            return subprocess.run(command, capture_output=True).returncode == 0

        written = [self.run_fxpart("convert", fixture(name))[0] for name in ("branching.strict", "dynamic.core")]
        graphs = [*written, *blocks(ROOT / "docs" / "files.md", "json")]
        self.assertTrue(fits(FIXTURES / "version_1.json", *(self.write(f"{i}.json", g) for i, g in enumerate(graphs))))
        for wrong in ({"op": "call"}, {"args": [[{"name": "x"}]]}, {"value": {"shape": [1.5]}}, {"kwargs": [["a"]]}):
            file = self.write("wrong.json", {"nodes": [{"name": "x", "op": "placeholder"} | wrong]})
            self.assertFalse(fits(file), wrong)
            self.refusal("info", file)

    def test_every_json_key_is_documented(self):
        def keys(value, is_data=False):
            """The keys of captures and of sizes, and those that tell the kinds of state and of metadata, are data."""
            if isinstance(value, list):
                return set().union(*map(keys, value))
            if not isinstance(value, dict):
                return set()
            inner = (keys(item, key in ("captures", "state", "metadata", "sizes")) for key, item in value.items())
            return set().union(() if is_data else value, *inner)

        manual = (ROOT / "docs" / "command.md").read_text().partition("## JSON")[2]
        objects, _, commands = manual.partition("| Command |")
        mutating, fused = fixture("mutating.default"), self.write("fused.json", [["linear", "select", "tanh"]])
        for command, *arguments in (
            ["info", EXAMPLE],
            ["nodes", EXAMPLE],
            ["sources", EXAMPLE],
            ["modules", EXAMPLE],
            ["partitions", EXAMPLE, "-s", "linear", "--edges"],
            ["connected", mutating, "--from", "linear", "--to", "tanh"],
            ["sequence", EXAMPLE, "hardswish", "conv2d", "--fusible"],
            ["match", EXAMPLE, "relu(add(x))", "--explain", "relu"],
            ["quant", fixture("classifier.qdq"), "--preset", "xnnpack"],
            ["rewrite", EXAMPLE, "--replace", "relu(x)", "--with", "x", "--if", "rank(x) == 2"],
            ["recipes"],
            ["effects", mutating],
            ["split", EXAMPLE, "--unsupported", "relu"],
            ["validate", mutating, "--partitions", fused],
            ["sites", EXAMPLE, "-s", "relu"],
            ["diff", EXAMPLE, fixture("classifier.qdq")],
            ["cost", fixture("selecting.default")],
            ["stages", EXAMPLE, "-k", 2],
            ["match", EXAMPLE, "relu(x)", "--cost"],
            ["profile", EXAMPLE, "--trace", EXAMPLE.with_suffix(".trace.json.gz")],
            ["timeline", EXAMPLE.with_suffix(".trace.json.gz"), "relu"],
            ["draw", EXAMPLE],
            ["draw", EXAMPLE, "-o", self.folder / "g.dot"],
            ["convert", EXAMPLE, "-o", self.folder / "g.json"],
            ["presets"],
        ):
            with self.subTest(command):
                answer = self.ask(command, *arguments, status=int(command in ("validate", "diff")))
                self.assertIsInstance(answer, dict)
                row = re.search(rf"^\|[^|]*`{command}`[^|]*\|(.*)", commands, re.M)[1]
                self.assertEqual(keys(answer) - set(re.findall(r"`(\w+)`", objects + row)), set())

    def test_links_lead_somewhere(self):
        for page in PAGES + GUIDES:
            for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
                with self.subTest(f"{page.name}: {path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_the_readme_leads_to_every_page(self):
        readme, *others = PAGES + GUIDES
        for page in others:
            self.assertIn(f"]({page.relative_to(ROOT)})", readme.read_text())

"""The two promises: the first release's own tests still pass on today's package and command, and its files open.

Those tests are programs and command lines written against the release, and they write graph JSON and rule, preset and
support files as it took them.
"""

import json

from released import ReleasedSuites


class Released(ReleasedSuites):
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

"""The view command. The page itself is tested in a browser, in viewer/test."""

import json
import re
import shutil

from command import EXAMPLE, ROOT, CommandTest, fixture, needs_viewer


def data_of(page):
    return json.loads(re.search(r'type="application/json">([^<]*)</script>', page)[1])


@needs_viewer
class View(CommandTest):
    def test_the_page_is_one_file_and_the_same_each_time(self):
        file = self.folder / "graph.html"
        self.assertEqual(self.run_fxpart("view", EXAMPLE, "-o", file), ("", ""))
        page = file.read_text()
        self.assertEqual(page, self.run_fxpart("view", EXAMPLE, "-o", "-")[0])
        self.assertEqual(list(self.folder.iterdir()), [file])
        self.assertEqual(re.findall(r'<\w+ [^>]*\b(?:src|href)="([^"]*)"', page), ["data:,"])
        self.assertEqual(data_of(page)["title"], "classifier.pt2")

    def test_options_become_overlays_with_their_commands_answers(self):
        preset = ["--preset", ROOT / "examples" / "npu_preset.json"]
        support = ["--support", ROOT / "examples" / "npu_support.json"]
        page, _ = self.run_fxpart(
            "view", EXAMPLE, "-s", "relu", "--pattern", "relu(add(a, b))", *preset, *support, "-o", "-"
        )
        data = data_of(page)
        answers = {
            "sources": self.ask("partitions", EXAMPLE, "-s", "relu")["partitions"],
            "matches": self.ask("match", EXAMPLE, "relu(add(a, b))")["matches"],
            "quantization": self.ask("quant", EXAMPLE, *preset)["matches"],
            "split": self.ask("split", EXAMPLE, *support)["partitions"],
        }
        self.assertEqual([overlay["id"] for overlay in data["overlays"]], list(answers))
        for overlay in data["overlays"]:
            for key in ("nodes", "inputs", "outputs", "params"):
                shown = [[data["nodes"][node]["name"] for node in region[key]] for region in overlay["regions"]]
                self.assertEqual(shown, [region[key] for region in answers[overlay["id"]]])

    def test_a_diff_names_both_files_and_writes_over_neither(self):
        before = shutil.copy(EXAMPLE, self.folder)
        after = fixture("revised.default")
        data = data_of(self.run_fxpart("view", after, "--diff", before, "-o", "-")[0])
        self.assertEqual(data["title"], f"classifier.pt2 → {after.name}")
        self.assertEqual(
            [node["name"] for node in data["nodes"] if "formerReaders" in node], ["hardswish", "batch_norm"]
        )
        self.assertIn("is the input", self.refusal("view", after, "--diff", before, "-o", before, "--force"))
        self.assertIn("standard input", self.refusal("view", "-", "--diff", "-", "-o", "-"))

    def test_lines_count_what_sites_counts(self):
        for question in (
            ["-s", "relu"],
            ["--pattern", "relu(x)"],
            ["--preset", "xnnpack"],
            ["--unsupported", "aten.relu"],
        ):
            for selection in ([], ["--exclude-module", "head"]):
                page, _ = self.run_fxpart("view", EXAMPLE, *question, *selection, "--lines", "-o", "-")
                shown = [
                    (each["label"], len(each["nodes"]))
                    for each in data_of(page)["overlays"][1]["categories"]
                    if each["tone"] == "own"
                ]
                sites = self.ask("sites", EXAMPLE, *question, *selection)["sites"]
                self.assertEqual(shown, [(f"{site['file']}:{site['line']}", site["count"]) for site in sites])
                self.assertTrue(sites)

    def test_the_options_of_cost_and_stages_become_overlays(self):
        def overlays(file, *options):
            return {
                each["id"]: each for each in data_of(self.run_fxpart("view", file, *options, "-o", "-")[0])["overlays"]
            }

        dynamic, shape = fixture("dynamic.core"), ["--shape", "input=8,3,2"]
        flops = overlays(dynamic, *shape)["flops"]
        self.assertEqual(flops["heat"]["groups"][0], self.ask("cost", dynamic, *shape)["flops"])
        self.assertEqual(flops["heat"]["groups"][0], 2 * overlays(dynamic, "--cost")["flops"]["heat"]["groups"][0])
        cut = [
            "-k",
            "2",
            "--keep",
            "Residual",
            "--times",
            self.write("times.json", {"relu": 1, "relu_1": 1, "linear": 0.5}),
        ]
        shown = overlays(EXAMPLE, *cut)
        self.assertEqual(list(shown), ["time", "stages"])
        stages = self.ask("stages", EXAMPLE, *cut)["stages"]
        self.assertEqual(
            [len(each["nodes"]) for each in shown["stages"]["regions"]], [len(each["nodes"]) for each in stages]
        )
        self.assertEqual([each["note"] for each in shown["stages"]["categories"]], ["2.00 s", "500 ms"])
        self.assertIn("-k", self.refusal("view", EXAMPLE, "--at-modules", "-o", "-"))

    def test_json_names_the_file_or_holds_the_page(self):
        file = self.folder / "graph.html"
        self.assertEqual(self.ask("view", EXAMPLE, "-o", file), {"output": str(file)})
        self.assertEqual(self.ask("view", EXAMPLE, "-o", "-"), {"page": file.read_text()})

    def test_it_reads_standard_input(self):
        page, _ = self.run_fxpart("view", "-", "-o", "-", stdin=b'{"nodes": [{"name": "x", "op": "placeholder"}]}')
        self.assertEqual([node["name"] for node in data_of(page)["nodes"]], ["x"])

    def test_misspelled_names_are_pointed_out(self):
        _, errors = self.run_fxpart(
            "view", EXAMPLE, "-s", "nn.Liner", "--pattern", "rellu(x)", "--unsupported", "aten.hardswich", "-o", "-"
        )
        for meant in ("nn.Linear", "did you mean relu", "aten.hardswish"):
            self.assertIn(meant, errors)

    def test_a_refusal_leaves_every_file_as_it_was(self):
        model = shutil.copy(EXAMPLE, self.folder)
        self.assertIn("is the input", self.refusal("view", model, "-o", model))
        self.assertEqual((self.folder / EXAMPLE.name).read_bytes(), EXAMPLE.read_bytes())
        old = self.write("graph.html", "old")
        self.refusal("view", model, "--pattern", "relu(", "-o", old)
        self.assertEqual(old.read_text(), "old")


class Build(CommandTest):
    def test_the_lock_file_names_no_registry(self):
        self.assertNotIn('"resolved"', (ROOT / "viewer" / "package-lock.json").read_text())

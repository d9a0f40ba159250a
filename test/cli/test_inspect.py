"""modules, draw, sites and diff."""

import re
import shutil
from xml.etree import ElementTree

from command import EXAMPLE, CommandTest, fixture

HOSTILE = "\"</b></td>\\N\\G &amp; <script>alert(1)</script> ] } \x1b[31m'"
SVG = "{http://www.w3.org/2000/svg}"


class Modules(CommandTest):
    def rows(self, *args):
        return [line.split() for line in self.run_fxpart("modules", *args)[0].splitlines()[2:]]

    def test_numbered_layers_that_are_alike_share_a_row(self):
        nodes, previous = [{"name": "x", "op": "placeholder"}], "x"
        for i, target in enumerate(["relu", "relu", "relu", "tanh"]):
            stack = [[f"l{i}", f"layers.{i}", "m.Layer"]]
            nodes.append(
                {
                    "name": f"n{i}",
                    "op": "call_function",
                    "target": f"aten.{target}.default",
                    "args": [{"node": previous}],
                }
                | {"meta": {"nn_module_stack": stack, "torch_fn": [f"{target}_{i}", f"function.{target}"]}}
            )
            previous = f"n{i}"
        graph = self.write("g.json", {"nodes": nodes})
        self.assertEqual([row[0] for row in self.rows(graph)], ["(model)", "layers.0", "layers.1", "layers.3"])
        self.assertEqual(self.rows(graph)[2][:3], ["layers.1", "to", "layers.2"])
        self.assertEqual(len(self.rows(graph, "--full")), 5)

    def test_depth_and_selection(self):
        self.assertEqual(
            [row[0] for row in self.rows(EXAMPLE, "--depth", 1)], ["(model)", "stem", "block", "pool", "head"]
        )
        selected = self.rows(EXAMPLE, "--module", "head.2", "--functions")
        self.assertEqual([row[0] for row in selected], ["(model)", "head", "2", "linear()"])

    def test_the_root_has_the_state_that_the_graph_reads(self):
        root = self.ask("modules", fixture("tied.default"))["calls"][0]
        self.assertEqual(
            root["state"]["bytes"], self.ask("info", fixture("tied.default"))["state"]["parameter"]["bytes"]
        )

    def test_a_graph_without_modules_says_so(self):
        graph = self.write("g.json", {"nodes": [{"name": "x", "op": "placeholder"}]})
        self.assertIn("records no call of a module", self.run_fxpart("modules", graph)[1])


class Draw(CommandTest):
    def drawn(self, *args):
        """The text of each node and of each cluster."""
        picture = ElementTree.fromstring(self.run_fxpart("draw", *args, "--format", "svg")[0])
        self.assertEqual(list(picture.iter(SVG + "script")), [])
        return [
            [[text.text for text in group.iter(SVG + "text")] for group in picture.iter() if group.get("class") == kind]
            for kind in ("node", "cluster")
        ]

    def test_a_module_has_its_partitions_as_clusters_and_its_neighbours_as_stubs(self):
        nodes, clusters = self.drawn(EXAMPLE, "--module", "head", "-s", "nn.Linear", "-s", "nn.Sequential")
        self.assertEqual(sorted(clusters), [["nn.Linear head.0"], ["nn.Linear head.2"], ["nn.Sequential head"]])
        self.assertEqual(sorted(t[0] for t in nodes), ["aten.linear", "aten.linear", "aten.relu", "flatten", "output"])
        self.assertIn("head.0.weight float32[8, 4]", sum(nodes, []))

    def test_a_neighbourhood_grows_with_its_radius(self):
        def calls(radius):
            dot = self.run_fxpart("draw", EXAMPLE, "--around", "relu_2", "--radius", radius)[0]
            return re.findall("<b>(.*?)</b>", dot)

        self.assertEqual(calls(0), ["aten.relu"])
        self.assertEqual(calls(1), ["aten.linear", "aten.relu", "aten.linear"])

    def test_nested_graphs_and_overlapping_marks_draw(self):
        _, clusters = self.drawn(fixture("branching.strict"), "--unsupported", "relu", "--preset", "xnnpack")
        self.assertIn(["true_graph_0"], clusters)
        self.assertIn(["partition 0"], clusters)

    def test_text_stays_text(self):
        meta = {"nn_module_stack": [["k", HOSTILE, "lib.A"]]}
        file = self.write(
            "g.json", {"nodes": [{"name": HOSTILE, "op": "call_function", "target": HOSTILE, "meta": meta}]}
        )
        shown = HOSTILE.replace("\x1b", "\\x1b")
        self.assertEqual(self.drawn(file, "-s", "A"), [[[shown] * 3], [["A " + shown]]])

    def test_the_name_of_the_output_picks_the_format(self):
        for name, start in (("g.svg", "<?xml"), ("g.dot", "digraph")):
            self.run_fxpart("draw", EXAMPLE, "-o", self.folder / name)
            self.assertTrue((self.folder / name).read_text().startswith(start))

    def test_refusals(self):
        model = shutil.copy(EXAMPLE, self.folder)
        self.assertIn("is the input", self.refusal("draw", model, "-o", model))
        self.assertIn("nothing to draw", self.refusal("draw", EXAMPLE, "--module", "absent"))
        _, errors = self.run_fxpart("draw", EXAMPLE, "--format", "svg", status=2, env={"PATH": str(self.folder)})
        self.assertIn("install graphviz", errors)


class Sites(CommandTest):
    def test_each_kind_of_result_is_counted(self):
        for options, total in (
            (["-s", "nn.ReLU"], 3),
            (["--pattern", "relu(linear(x))"], 1),
            (["--unsupported", "conv2d"], 3),
            (["--preset", "xnnpack"], len(self.ask("quant", EXAMPLE, "--preset", "xnnpack")["unquantized"])),
        ):
            found = self.ask("sites", EXAMPLE, *options)
            counts = [site["count"] for site in found["sites"]]
            self.assertEqual((sum(counts), counts), (total, sorted(counts, reverse=True)))
        self.assertIn("say what to count", self.refusal("sites", EXAMPLE))

    def test_frame_rules_come_from_options_and_from_a_file(self):
        def found(*options):
            return self.ask("sites", EXAMPLE, "-s", "nn.Linear", *options)

        (site,) = found()["sites"]
        self.assertIn("self.head(", site["code"])
        (inner,) = found("--allow-file", "modules/linear.py")["sites"]
        self.assertIn("F.linear", inner["code"])
        rules = self.write("rules.json", {"frames": {"skipped_paths": [site["file"]]}})
        for options in (["--rules", rules], ["--skip-path", site["file"]]):
            self.assertEqual((found(*options)["sites"], found(*options)["framework_only"]["count"]), ([], 2))

    def test_the_whole_stack_is_shown_on_request(self):
        self.assertNotIn("F.linear", self.run_fxpart("sites", EXAMPLE, "-s", "nn.Linear")[0])
        self.assertIn("F.linear", self.run_fxpart("sites", EXAMPLE, "-s", "nn.Linear", "--stack")[0])


class Diff(CommandTest):
    def test_the_status_tells_whether_anything_differs(self):
        converted = self.run_fxpart("convert", EXAMPLE)[0].encode()
        self.assertEqual(self.ask("diff", EXAMPLE, "-", stdin=converted)["changes"], [])
        changes = self.ask("diff", EXAMPLE, fixture("classifier.core"), status=1)["changes"]
        (linear,) = (change for change in changes if change["source"] == "nn.Linear")
        self.assertEqual([call["after"]["module_path"] for call in linear["calls"]], ["head.0", "head.2"])
        self.assertIn("absent.pt2", self.refusal("diff", EXAMPLE, "absent.pt2"))

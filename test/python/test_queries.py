"""Each question gives the command's answer, and bad arguments get clear errors."""

import html
import json
import re
import warnings

import fxpart
from command import EXAMPLE, ROOT, CommandTest, fixture

SUPPORT = ROOT / "examples" / "npu_support.json"
PRESET = ROOT / "examples" / "npu_preset.json"


def names(nodes):
    return [node.name for node in nodes]


def ours(regions):
    return [[names(part) for part in (r.nodes, r.input_nodes, r.output_nodes, r.params)] for r in regions]


def theirs(regions):
    return [[region[key] for key in ("nodes", "inputs", "outputs", "params")] for region in regions]


class QueryTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.graph = fxpart.load(EXAMPLE)


class Sources(QueryTest):
    def test_partitions_are_the_commands(self):
        for file in (EXAMPLE, fixture("branching.strict"), fixture("spellings.strict")):
            for compat in (None, "2.4", "2.14"):
                with warnings.catch_warnings(action="ignore"):
                    found = fxpart.get_source_partitions(fxpart.load(file), ["nn.Linear", "add"], compat=compat)
                options = ["--compat", compat] if compat else []
                expected = self.ask("partitions", file, "-s", "nn.Linear", "-s", "add", *options)["partitions"]
                self.assertEqual(ours(found["nn.Linear"] + found["add"]), theirs(expected))

    def test_a_source_without_partitions_is_no_key_but_can_be_looked_up(self):
        found = fxpart.get_source_partitions(self.graph, ["nn.LSTM", "nn.ReLU"])
        self.assertEqual((list(found), found["nn.LSTM"]), (["nn.ReLU"], []))
        self.assertRaises(KeyError, found.__getitem__, "nn.Linear")

    def test_filters(self):
        def paths(filter_fn):
            return [p.module_path for p in fxpart.get_source_partitions(self.graph, ["conv2d"], filter_fn)["conv2d"]]

        self.assertEqual(paths(lambda node: len(node.inputs) == 2), ["block.conv1"])
        self.assertEqual(
            paths(fxpart.ModuleSelection(modules=["block"], excluded_modules=["*.conv1"])), ["block.conv2"]
        )
        self.assertEqual(paths(fxpart.ModuleSelection(excluded_classes=["Residual"])), ["stem"])
        self.assertRaises(ZeroDivisionError, paths, lambda node: 1 / 0)
        with self.assertWarnsRegex(fxpart.GraphWarning, "blok") as caught:
            self.assertEqual(paths(fxpart.ModuleSelection(modules=["blok"])), [])
        self.assertEqual(caught.filename, __file__)

    def test_missing_facts_are_a_warning(self):
        with self.assertWarnsRegex(fxpart.GraphWarning, "records no module"):
            fxpart.get_source_partitions(fxpart.load(fixture("branching.default")), ["nn.Linear"])
        with warnings.catch_warnings(action="error"):
            self.assertTrue(fxpart.get_source_partitions(self.graph, ["nn.Linear"]))

    def test_list_sources(self):
        self.assertIn(fxpart.SourceCount("relu", "family", 3), fxpart.list_sources(self.graph))
        for in_head in (fxpart.ModuleSelection(modules=["head"]), lambda node: node.module_path.startswith("head")):
            self.assertIn(fxpart.SourceCount("relu", "family", 1), fxpart.list_sources(self.graph, in_head))

    def test_sequences(self):
        found = fxpart.find_sequential_partitions(self.graph, [["conv2d", "linear"], ["relu", "hardswish"]])
        chains = [[(p.source, *names(p.nodes)) for p in chain] for chain in found.matches]
        self.assertEqual(chains, [[("conv2d",) * 2, ("hardswish",) * 2], [("linear",) * 2, ("relu", "relu_2")]])
        fused = fxpart.find_sequential_partitions(self.graph, ["hardswish", "conv2d"], fusible=True)
        self.assertEqual((fused.matches, fused.rejected[0].reason), ([], "hardswish is also read by add"))
        quantized = fxpart.load(fixture("classifier.qdq"))
        for through_qdq in (False, True):
            found = fxpart.find_sequential_partitions(quantized, ["aten.relu", "aten.linear"], through_qdq=through_qdq)
            self.assertEqual(len(found.matches), through_qdq)

    def test_connectivity(self):
        answer = fxpart.connectivity(self.graph, ["hardswish"], [self.graph["add"]])
        expected = self.ask("connected", EXAMPLE, "--from", "hardswish", "--to", "add")
        self.assertEqual((answer.direct, answer.reachable, answer.mergeable), (True, True, False))
        self.assertEqual((names(answer.path), names(answer.detour)), (expected["path"], expected["detour"]))
        first, second = (fxpart.make_region(self.graph, [name]) for name in ("linear", "relu_2"))
        self.assertTrue(fxpart.check_subgraphs_connected(first, second))
        self.assertFalse(fxpart.check_subgraphs_connected(second, first))
        self.assertEqual(names(fxpart.descendants(self.graph, second)), ["linear_1", "output"])
        self.assertEqual(names(fxpart.ancestors(self.graph, ["conv2d"])), ["p_stem_weight", "p_stem_bias", "image"])

    def test_extract(self):
        piece = fxpart.extract(self.graph, ["relu_2", "linear"])
        self.assertEqual(names(piece), ["p_head_0_weight", "p_head_0_bias", "flatten", "linear", "relu_2", "output"])


class Matches(QueryTest):
    def test_matches_and_their_options(self):
        pattern = "act(conv2d(x, weight, bias?))"
        found = fxpart.find_matches(self.graph, pattern, definitions=["act(y) = hardswish?(y)"]).matches
        self.assertEqual([sorted(match.captures) for match in found[:2]], [["bias", "weight", "x"], ["weight", "x"]])
        self.assertEqual(names(found[0].nodes), ["conv2d", "hardswish"])
        self.assertFalse(fxpart.find_matches(self.graph, "conv2d(hardswish(x))").matches)
        self.assertTrue(fxpart.find_matches(self.graph, "conv2d(hardswish(x))", allow_escapes=True).matches)
        self.assertTrue(fxpart.find_matches(self.graph, "add(a, conv2d(x))").matches)
        self.assertFalse(fxpart.find_matches(self.graph, "add(a, conv2d(x))", commutative=False).matches)
        self.assertRaises(fxpart.BudgetError, fxpart.find_matches, self.graph, "relu(add(a, b))", budget=1)

    def test_explanations(self):
        miss = fxpart.explain_match(self.graph, "conv2d(hardswish(x))", "conv2d_1").miss
        self.assertEqual(miss.reason, "hardswish is also read by add")
        self.assertEqual(names(fxpart.explain_match(self.graph, "relu(linear(x))", "linear").match.nodes)[1], "relu_2")

    def test_a_bad_pattern_shows_where(self):
        with self.assertRaises(fxpart.PatternError) as caught:
            fxpart.find_matches(self.graph, "relu(x,,)")
        self.assertEqual((caught.exception.column, caught.exception.excerpt), (8, "relu(x,,)\n       ^"))

    def test_presets_by_name_file_or_content(self):
        self.assertEqual(fxpart.builtin_preset_names(), ["transformer", "x86", "xnnpack"])
        for preset, option in (("xnnpack",) * 2, (PRESET,) * 2, (json.loads(PRESET.read_text()), PRESET)):
            report = fxpart.plan_quantization(self.graph, preset)
            expected = self.ask("quant", EXAMPLE, "--preset", option)["matches"]
            self.assertEqual(ours(report.matches), theirs(expected))
            self.assertEqual([match.pattern for match in report.matches], [match["pattern"] for match in expected])
            self.assertEqual(report.matches[0].weights[0].state.state.name, "stem.weight")
        self.assertRaisesRegex(fxpart.QueryError, "xnnpack", fxpart.plan_quantization, self.graph, "xnnpak")

    def test_qdq_clusters(self):
        clusters = fxpart.find_qdq_clusters(fxpart.load(fixture("classifier.qdq")))
        self.assertTrue(any({"linear", "relu_2"} < set(names(cluster.nodes)) for cluster in clusters))


class Splits(QueryTest):
    def test_support_as_a_file_a_dictionary_or_a_function(self):
        expected = theirs(self.ask("split", EXAMPLE, "--unsupported", "aten.relu")["partitions"])
        for support in ({"unsupported": ["aten.relu"]}, lambda node: node.target != "aten.relu.default"):
            self.assertEqual(ours(fxpart.split(self.graph, support).partitions), expected)
            self.assertEqual(fxpart.suggest_operators(self.graph, support), [fxpart.Suggestion("aten.relu", 3, 1)])
        result = fxpart.split(self.graph, SUPPORT)
        self.assertEqual(
            ours(result.partitions), theirs(self.ask("split", EXAMPLE, "--support", SUPPORT)["partitions"])
        )
        self.assertEqual(result.fallbacks[-1].reason, "the logits need full precision")
        self.assertEqual(fxpart.validate_partitions(self.graph, result.partitions), [])

    def test_options(self):
        def fallen(**options):
            result = fxpart.split(self.graph, {"unsupported": ["aten.relu"]}, **options)
            return set(names(fallback.node for fallback in result.fallbacks)) - {"relu", "relu_1", "relu_2"}

        self.assertEqual(fallen(min_size=2), {"linear_1"})
        self.assertEqual(fallen(keep_together=[["linear", "relu_2"]]), {"linear"})
        conflict = fxpart.split(self.graph, {"unsupported": ["aten.relu"]}, keep_together=[["hardswish", "add"]])
        self.assertEqual(names(conflict.conflicts[0].regions[0].nodes), ["hardswish", "add"])

    def test_a_schedule_holds_every_call_once(self):
        graph = fxpart.load(fixture("spellings.core"))
        order = fxpart.split(graph, {"unsupported": ["aten.max"]}).schedules[0].order
        self.assertCountEqual([n for step in order for n in step.nodes], [n for n in graph if n.op == "call_function"])
        self.assertEqual([len(step.nodes) for step in order if step.partition is None], [3])

    def test_effects_and_hazards(self):
        graph = fxpart.load(fixture("mutating.default"))
        (ordering,) = fxpart.effects(graph).orderings
        self.assertEqual(ordering, fxpart.Ordering(*(graph[name] for name in ("relu_", "tanh", "relu_", "linear"))))
        (violation,) = fxpart.validate_partitions(graph, [["linear", "tanh"]])
        self.assertEqual((violation.kind, violation.hazards), ("hazard", [ordering]))


class Inspection(QueryTest):
    def test_str_is_the_commands_table(self):
        quantized = fixture("classifier.qdq")
        for report, command in (
            (fxpart.summarize(self.graph), ["info", EXAMPLE]),
            (fxpart.plan_quantization(self.graph, "xnnpack"), ["quant", EXAMPLE, "--preset", "xnnpack"]),
            (fxpart.find_matches(self.graph, "relu(x)"), ["match", EXAMPLE, "relu(x)"]),
            (fxpart.effects(self.graph), ["effects", EXAMPLE]),
            (fxpart.diff(self.graph, fxpart.load(quantized)), ["diff", EXAMPLE, quantized]),
        ):
            self.assertEqual(f"{report}\n", self.run_fxpart(*command, status=int(command[0] == "diff"))[0])

    def test_call_tree(self):
        tree = fxpart.call_tree(self.graph)
        expected = self.ask("modules", EXAMPLE)["calls"]
        self.assertEqual(
            [(c.kind, c.module_path, c.children, c.state.bytes, [n.name for n in c.nodes]) for c in tree.calls],
            [
                (c["kind"], c["module_path"], c["children"], c["state"]["bytes"], [n["node"] for n in c["nodes"]])
                for c in expected
            ],
        )
        self.assertEqual(f"{tree}\n", self.run_fxpart("modules", EXAMPLE)[0])
        only_stem = fxpart.call_tree(self.graph, lambda node: node.module_path == "stem")
        self.assertEqual([call.module_path for call in only_stem.calls], ["", "stem", "stem"])

    def test_sites(self):
        found = fxpart.find_sites(self.graph, fxpart.get_source_partitions(self.graph, ["relu"])["relu"])
        expected = self.ask("sites", EXAMPLE, "-s", "relu")["sites"]
        self.assertEqual(
            [(s.file, s.line, len(s.nodes)) for s in found.sites],
            [(s["file"], s["line"], s["count"]) for s in expected],
        )
        self.assertEqual(len(found.sites), 3)

    def test_diff(self):
        self.assertEqual(fxpart.diff(self.graph, fxpart.load(fixture("classifier.strict"))).changes, [])
        quantized = fxpart.load(fixture("classifier.qdq"))
        change = next(c for c in fxpart.diff(self.graph, quantized).changes if c.kind == "quantization")
        self.assertEqual([node.graph for node in change.calls[0]], [self.graph, quantized])

    def test_dot(self):
        near = fxpart.neighborhood(self.graph, ["relu"], 1)
        self.assertEqual(
            fxpart.to_dot(self.graph, near), self.run_fxpart("draw", EXAMPLE, "--around", "relu", "--radius", 1)[0]
        )
        self.assertIn("the head", fxpart.to_dot(self.graph, clusters={"the head": ["linear", "relu_2"]}))

    def test_view(self):
        try:
            page = fxpart.view(EXAMPLE, sources=["nn.ReLU"], pattern="relu(x)", preset="xnnpack", support=SUPPORT)
        except fxpart.Error as error:
            self.assertIn("Node.js", str(error))
            self.skipTest("built without the viewer")
        options = "-s", "nn.ReLU", "--pattern", "relu(x)", "--preset", "xnnpack", "--support", SUPPORT
        self.run_fxpart("view", EXAMPLE, "-o", self.folder / "theirs.html", *options)
        page.save(self.folder / "ours.html")
        self.assertTrue((self.folder / "ours.html").read_bytes() == (self.folder / "theirs.html").read_bytes())
        inline = re.fullmatch(r'<iframe srcdoc="([^"<>]*)"[^<>]*></iframe>', page._repr_html_())
        self.assertTrue(html.unescape(inline[1]) == page.html)
        file = self.write("model.pt2", EXAMPLE.read_bytes())
        self.assertRaisesRegex(fxpart.QueryError, "is the input", fxpart.view(file).save, file)


class Mistakes(QueryTest):
    def test_each_names_its_cause(self):
        graph, partitions, chains = self.graph, fxpart.get_source_partitions, fxpart.find_sequential_partitions
        for error, message, ask in (
            (TypeError, "open a file with fxpart.load", lambda: partitions(str(EXAMPLE), ["relu"])),
            (TypeError, r"write \['relu'\]", lambda: partitions(graph, "relu")),
            (TypeError, "not an instance of int", lambda: partitions(graph, [3])),
            (TypeError, "filter_fn must be", lambda: partitions(graph, ["relu"], "block")),
            (TypeError, "modules must be a list", lambda: fxpart.ModuleSelection(modules="block")),
            (TypeError, "expected a node", lambda: fxpart.ancestors(graph, [3])),
            (TypeError, "overlap is no option", lambda: fxpart.find_matches(graph, "relu(x)", overlap=True)),
            (TypeError, "support must be", lambda: fxpart.split(graph, ["aten.relu"])),
            (fxpart.QueryError, "is empty", lambda: partitions(graph, [""])),
            (fxpart.QueryError, "should be '2.4', '2.14' or None", lambda: partitions(graph, ["relu"], compat=2.14)),
            (fxpart.QueryError, "fusible cannot apply", lambda: chains(graph, ["relu"], fusible=True, compat="2.14")),
            (fxpart.QueryError, "from 1 to", lambda: chains(graph, [])),
            (fxpart.QueryError, "calls only", lambda: fxpart.make_region(graph, ["image"])),
            (fxpart.QueryError, "min_size is -1", lambda: fxpart.split(graph, {}, min_size=-1)),
            (fxpart.InputError, "unsuported", lambda: fxpart.split(graph, {"unsuported": []})),
        ):
            with self.subTest(message):
                self.assertRaisesRegex(error, message, ask)

    def test_nothing_is_a_normal_argument(self):
        empty = fxpart.load(b'{"nodes": []}')
        self.assertEqual(fxpart.get_source_partitions(empty, []), {})
        self.assertEqual(fxpart.split(empty, {}).partitions, [])
        self.assertEqual(fxpart.make_region(self.graph, []), fxpart.Region([], [], [], []))
        self.assertEqual(fxpart.ancestors(self.graph, []) + fxpart.neighborhood(self.graph, []), [])
        self.assertFalse(fxpart.connectivity(self.graph, [], []).direct)
        self.assertEqual(fxpart.validate_partitions(self.graph, [[]]), [])

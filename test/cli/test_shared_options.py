"""An option means the same in every command that has it, and is in every command where it makes sense."""

import re

from command import EXAMPLE, CommandTest, fixture, needs_viewer
from test_view import data_of

SELECTION = {"--module", "--exclude-module", "--class", "--exclude-class"}
SAFE_MATCHING = {"--through", "--exact-order", "--operators-only", "--decomposed", "--budget"}
MATCHING = SAFE_MATCHING | {"--non-overlapping", "--allow-escapes", "--allow-non-convex"}
QUANTIZED = fixture("classifier.qdq")


def names(nodes):
    return [node["name"] for node in nodes]


class Help(CommandTest):
    def commands_by_task(self):
        sections = re.findall(r"^(\w[^\n]*):\n((?:  +\w.*\n)+)", self.run_fxpart("--help")[0], re.M)
        listed = {task: re.findall(r"^  (\w+)  ", lines, re.M) for task, lines in sections}
        return {task: commands for task, commands in listed.items() if commands}

    def options_by_command(self):
        helps = {c: self.run_fxpart("help", c)[0] for commands in self.commands_by_task().values() for c in commands}
        declared = {c: re.findall(r"^ {2,10}(-\S+(?: +--\S+)?)", text, re.M) for c, text in helps.items()}
        return {c: set(re.findall(r"--[\w-]+", " ".join(words))) for c, words in declared.items()}

    def test_commands_are_grouped_by_task(self):
        tasks = self.commands_by_task()
        self.assertEqual(tasks["Plan quantization"], ["quant", "presets"])
        self.assertEqual((len(tasks), sum(map(len, tasks.values()))), (6, 25))

    def test_help_is_a_command_too(self):
        self.assertEqual(self.run_fxpart("help"), self.run_fxpart("--help"))
        self.assertRegex(self.refusal("help", "splt"), "'splt' is no command; there are .*split")
        for commands in self.commands_by_task().values():
            for command in commands:
                text, _ = self.run_fxpart("help", command)
                self.assertEqual(text, self.run_fxpart(command, "--help")[0])
                self.assertRegex(text, rf"(?s)Examples:.*fxpart {command} ")

    def test_sites_says_what_a_preset_counts(self):
        self.assertRegex(
            self.run_fxpart("help", "sites")[0], r"--preset PRESET +Count the calls that a quantizer would"
        )

    def test_options_come_with_their_companions(self):
        options = self.options_by_command()
        without_selection = {command for command, given in options.items() if not given >= SELECTION}
        about_no_part = {"info", "convert", "validate", "stages", "presets", "recipes", "timeline"}
        self.assertEqual(without_selection, about_no_part | {"connected"})
        with_pattern = {command for command, given in options.items() if given & {"--pattern", "--keep-pattern"}}
        self.assertGreaterEqual(with_pattern, {"nodes", "split", "stages", "extract", "draw", "view", "sites", "cost"})
        for command in with_pattern | {"match"}:
            self.assertGreaterEqual(options[command], SAFE_MATCHING if command == "rewrite" else MATCHING, command)
        for command, given in options.items():
            self.assertEqual("--preset" in given, "--mode" in given, command)


class Selection(CommandTest):
    def test_sources_counts_what_partitions_finds(self):
        for file, compat in ((EXAMPLE, []), (fixture("classifier.strict"), ["--compat", "2.4"])):
            for selection in (["--module", "head"], ["--exclude-class", "nn.ReLU"]):
                listed = self.ask("sources", file, *selection, *compat)["sources"]
                self.assertTrue(0 < len(listed) < len(self.ask("sources", file, *compat)["sources"]))
                for source in listed:
                    found = self.ask("partitions", file, "-s", source["source"], *selection, *compat)["partitions"]
                    self.assertEqual(len(found), source["partitions"], source)

    def test_split_leaves_the_rest_to_the_host(self):
        split = self.ask("split", EXAMPLE, "--exclude-module", "head", "--unsupported", "relu")
        outside = [left["node"] for left in split["fallbacks"] if "outside the selected" in left["reason"]]
        self.assertEqual(outside, ["linear", "relu_2", "linear_1"])
        # Supporting an operator would not bring back the calls that are excluded.
        advice = [(one["operator"], one["calls"], one["partitions"]) for one in split["suggestions"]]
        self.assertEqual(advice, [("aten.relu", 2, 1)])
        backend = f"npu={self.write('all.json', {})}"
        for options in ([], ["--backend", backend]):
            (partition,) = self.ask("split", EXAMPLE, "--module", "head", *options)["partitions"]
            self.assertEqual(partition["nodes"], outside)

    def test_split_selects_inside_nested_graphs(self):
        file = fixture("branching.strict")
        for source in self.ask("sources", file)["sources"]:
            if source["kind"] == "class":
                selection = ["--class", source["source"]]
                selected = {(node["graph"], node["name"]) for node in self.ask("nodes", file, *selection)["nodes"]}
                regions = self.ask("split", file, *selection)["partitions"]
                taken = {(region["graph"], node) for region in regions for node in region["nodes"]}
                self.assertTrue(taken and taken <= selected, source)

    def test_effects_keeps_what_concerns_the_selection(self):
        everything = self.ask("effects", EXAMPLE)
        self.assertEqual([alias["node"] for alias in everything["aliases"]], ["flatten"])
        self.assertEqual(self.ask("effects", EXAMPLE, "--exclude-module", "head"), everything)
        in_head = self.ask("effects", EXAMPLE, "--module", "head")
        self.assertEqual((in_head["aliases"], in_head["storage_groups"]), ([], []))
        self.assertIn("0 aliases", self.run_fxpart("effects", EXAMPLE, "--module", "head")[0])

    def test_diff_keeps_the_changes_in_the_selection(self):
        def paths(*selection, status=1):
            changes = self.ask("diff", EXAMPLE, QUANTIZED, *selection, status=status)["changes"]
            return {side["module_path"] for c in changes for call in c["calls"] for side in call.values() if side}

        in_head = {path for path in paths() if path.startswith("head")}
        self.assertTrue(in_head and in_head != paths())
        self.assertEqual(paths("--module", "head"), in_head)
        self.assertEqual(paths("--exclude-module", "head"), paths() - in_head)
        self.assertIn("did you mean head", self.run_fxpart("diff", EXAMPLE, QUANTIZED, "--module", "haed")[1])


class Queries(CommandTest):
    def test_nodes_of_a_source_or_a_pattern(self):
        self.assertEqual(names(self.ask("nodes", EXAMPLE, "-s", "nn.Linear")["nodes"]), ["linear", "linear_1"])
        self.assertEqual(names(self.ask("nodes", EXAMPLE, "-s", "relu", "--module", "head")["nodes"]), ["relu_2"])
        self.assertEqual(names(self.ask("nodes", EXAMPLE, "--pattern", "relu(add(x))")["nodes"]), ["add", "relu_1"])

    def test_every_command_suggests_a_source(self):
        for command in ("nodes", "partitions", "sequence", "sites", "draw", "cost"):
            self.assertIn("these do: nn.Linear (2)", self.run_fxpart(command, EXAMPLE, "-s", "nn.Linaer")[1], command)
        self.assertIn("these do: nn.Linear (2)", self.refusal("extract", EXAMPLE, "-s", "nn.Linaer"))

    def test_a_flag_of_match_acts_wherever_a_pattern_is_taken(self):
        # The block's input also feeds its add.
        pattern, flag = "conv2d(hardswish(x))", "--allow-escapes"
        (match,) = self.ask("match", EXAMPLE, "--pattern", pattern, flag)["matches"]
        self.assertEqual(names(self.ask("nodes", EXAMPLE, "--pattern", pattern, flag)["nodes"]), match["nodes"])
        self.assertIn("nothing to extract", self.refusal("extract", EXAMPLE, "--pattern", pattern))
        self.assertLessEqual(
            {*match["nodes"]}, {*names(self.ask("extract", EXAMPLE, "--pattern", pattern, flag)["nodes"])}
        )
        support = self.write("support.json", {"unsupported": [{"pattern": pattern}]})
        for command in (
            ["sites", "--pattern", pattern],
            ["draw", "--pattern", pattern],
            ["cost", "--pattern", pattern],
            ["split", "--keep-pattern", pattern, "--unsupported", "hardswish"],
            ["split", "--support", support],
        ):
            self.assertNotEqual(self.ask(*command, EXAMPLE), self.ask(*command, EXAMPLE, flag), command)

    @needs_viewer
    def test_the_page_takes_the_same_options(self):
        for file, options, added in (
            (EXAMPLE, ["--pattern", "conv2d(hardswish(x))"], ["--allow-escapes"]),
            (EXAMPLE, ["--preset", "xnnpack"], ["--mode", "dynamic"]),
            (EXAMPLE, ["--unsupported", "relu"], ["--module", "head"]),
        ):
            before, after = (
                data_of(self.run_fxpart("view", file, "-o", "-", *options, *more)[0]) for more in ([], added)
            )
            self.assertNotEqual(before["overlays"], after["overlays"], added)

    def test_a_flag_of_match_needs_a_pattern(self):
        for command in (["nodes"], ["split"], ["rewrite", "--recipe", "fuse"]):
            self.assertIn("--exact-order says how to match a pattern", self.refusal(*command, EXAMPLE, "--exact-order"))
        self.run_fxpart("rewrite", EXAMPLE, "--recipe", "fuse", "--budget", "100000")

    def test_sites_counts_what_quant_leaves_in_that_mode(self):
        for mode in ("static", "dynamic"):
            options = (EXAMPLE, "--preset", "xnnpack", "--mode", mode)
            sites = self.ask("sites", *options)
            counted = [node["node"] for site in (*sites["sites"], sites["framework_only"]) for node in site["nodes"]]
            self.assertCountEqual(counted, [left["node"] for left in self.ask("quant", *options)["unquantized"]])

    def test_an_argument_may_be_named_by_its_usual_option(self):
        self.assertEqual(
            self.ask("sequence", EXAMPLE, "-s", "linear,relu"), self.ask("sequence", EXAMPLE, "linear", "relu")
        )
        rewrites = (self.ask("rewrite", EXAMPLE, name, "relu(x)", "--with", "x") for name in ("--replace", "--pattern"))
        self.assertEqual(*rewrites)
        trace = EXAMPLE.with_suffix(".trace.json.gz")
        self.assertEqual(self.ask("timeline", "--trace", trace, "relu"), self.ask("timeline", trace, "relu"))


class Subclasses(CommandTest):
    def model(self, *layers):
        """Each layer is its module stack's classes, its function, and the name of the weight that it passes."""
        state, calls, last = [], [], "x"
        for i, (classes, function, weight) in enumerate(layers):
            stack = [[f"m{i}" + ".c" * depth] * 2 + [name] for depth, name in enumerate(classes)]
            parameter = {"kind": "parameter", "name": f"{stack[-1][1]}.{weight}"}
            state.append({"name": f"w{i}", "op": "placeholder", "state": parameter})
            meta = {"nn_module_stack": stack, "torch_fn": [f"{function}_{i}", f"builtin_function_or_method.{function}"]}
            call = {"name": f"y{i}", "op": "call_function", "target": f"aten.{function}.default", "meta": meta}
            calls.append(call | {"args": [{"node": last}, {"node": f"w{i}"}]})
            last = f"y{i}"
        output = {"name": "output", "op": "output", "args": [[{"node": last}]]}
        return self.write("model.json", {"nodes": [{"name": "x", "op": "placeholder"}, *state, *calls, output]})

    def noted(self, *args):
        return re.findall(r"subclasses, and these may be such: (.*?);", self.run_fxpart(*args)[1])

    def test_of_a_layer(self):
        file = self.model(
            (["torch.nn.modules.linear.Linear"], "linear", "weight"),
            (["my.LoRALinear"], "linear", "base"),
            (["my.Dense"], "linear", "weight"),
            (["my.Dense"], "linear", "weight"),
            (["torch.nn.modules.linear.NonDynamicallyQuantizableLinear"], "linear", "weight"),
            (["my.Attention"], "linear", "qkv"),
            (["my.LinearBlock", "torch.nn.modules.linear.Linear"], "linear", "weight"),
            (["my.LinearAttention"], "matmul", "weight"),
        )
        likely = ["Dense (2), LoRALinear (1), nn.NonDynamicallyQuantizableLinear (1)"]
        for command in (
            "partitions -s",
            "nodes -s",
            "sequence",
            "sites -s",
            "cost -s",
            "split --keep",
            "nodes --class",
        ):
            name, *option = command.split()
            self.assertEqual(self.noted(name, file, *option, "nn.Linear"), likely, command)
        self.assertEqual(self.noted("partitions", file, "-s", "nn.Linear", "--module", "m1"), ["LoRALinear (1)"])
        self.assertEqual(self.noted("partitions", file, "-s", "nn.Linear,Dense,LoRALinear"), [likely[0].split(", ")[2]])
        self.assertEqual(self.noted("partitions", file, "-s", "linear,F.linear,aten.linear"), [])

    def test_of_the_users_own_class(self):
        file = self.model(
            (["my.Block"], "add", "a"),
            (["my.GatedBlock"], "mul", "a"),
            (["my.OuterBlock", "my.Block", "my.InnerBlock"], "add", "a"),
            (["my.Blocker"], "add", "a"),
        )
        self.assertEqual(self.noted("partitions", file, "-s", "Block"), ["GatedBlock (1)"])

    def test_each_of_several_sources_gets_its_own(self):
        file = self.model(
            (["my.Block"], "add", "a"),
            (["my.GatedBlock"], "mul", "a"),
            (["my.LoRALinear"], "linear", "base"),
            (["my.TiedHead"], "sub", "a"),
        )
        notes = self.run_fxpart("partitions", file, "-s", "aten.add,Head,nn.ReLU,Block,Head,nn.Linear")[1]
        self.assertEqual(
            re.findall(r"note: (\S+) does not find .* may be such: (.*?);", notes),
            [("Head", "TiedHead (1)"), ("Block", "GatedBlock (1)"), ("nn.Linear", "LoRALinear (1)")],
        )

    def test_a_model_without_any_gets_no_note(self):
        for file in (EXAMPLE, fixture("classifier.core"), fixture("classifier.strict")):
            classes = [found["source"] for found in self.ask("sources", file)["sources"] if found["kind"] == "class"]
            self.assertEqual(self.noted("partitions", file, "-s", ",".join(classes[:3])), [])
            self.assertEqual(self.noted("partitions", file, "-s", "nn.Linear,nn.Conv2d,nn.ReLU"), [])

"""Each command's options, JSON and exit status."""

import json
import os
import pty
import subprocess

from command import EXAMPLE, FXPART, ROOT, CommandTest, fixture, read_terminal


class Usage(CommandTest):
    def test_version(self):
        self.assertRegex(self.run_fxpart("--version")[0], r"^fxpart \d+\.\d+\.\d+\n$")

    def test_bad_usage_says_what_is_wrong(self):
        for args, cause in [
            ([], "a command is needed"),
            (["partition"], "'partition' is no command"),
            (["partitions", EXAMPLE], "--source is required"),
            (["partitions", EXAMPLE, "-s", "relu", "--compat", "2.5"], "expected 2.4 or 2.14"),
            (["partitions", EXAMPLE, "-s", "relu", "--expect", "-1"], "expected a whole number"),
            (["connected", EXAMPLE, "--from", "relu"], "--to or --to-module"),
            (["connected", EXAMPLE, "--from", "rleu", "--to", "add"], "did you mean relu"),
            (["sequence", EXAMPLE, "relu", "--through", "casts"], "expected qdq or views"),
            (["quant", EXAMPLE, "--preset", "qnnpack"], "there are transformer, x86, xnnpack"),
            (["match", EXAMPLE, "relu(x"], "column 7.*\n  relu\\(x\n        \\^\n"),
            (["match", EXAMPLE, "relu(conv2d(x))", "--budget", "2"], "budget of 2 steps"),
            (["extract", EXAMPLE, "-s", "nn.ReLU"], "0 to 2; choose one with --index"),
            (["extract", EXAMPLE, "--class", "ReLU", "--index", "1"], "--source one for each call"),
            (["info", EXAMPLE, "--module", "head"], "unexpected: --module head;"),
            (["sequence", EXAMPLE, "relu", "--explain"], "--explain requires --fusible"),
            (["draw", EXAMPLE, "-o", self.folder / "g.png"], "pipe it into 'dot -Tpng'"),
            (["validate", "-", "--partitions", "-"], "only one of the two files"),
        ]:
            with self.subTest(cause):
                self.assertRegex(self.refusal(*args), cause)

    def test_bad_configuration_names_the_file_and_the_key(self):
        for option, content, cause in [
            (["quant", "--preset"], {"patterns": [{"name": 1}]}, r"patterns\[0\].name: expected a string, found 1"),
            (["sources", "--rules"], {"prefix": []}, "prefix: unknown key"),
            (["split", "--support"], {"min_size": "3"}, "min_size: expected an integer"),
            (["validate", "--partitions"], [["relu", "ghost"]], r"\[0\]\[1\]: no node is named 'ghost'"),
            (["validate", "--partitions"], ["relu"], r"\[0\]: expected a list of node names"),
            (["effects", "--schemas"], "# ours\nlib::f(Tensor x)\n", "line 2: column 17 of the schema: expected '->'"),
        ]:
            with self.subTest(cause):
                file = self.write("config.json", content)
                self.assertRegex(self.refusal(*option, file, EXAMPLE), f"{file}: {cause}")

    def test_commas_list_sources_and_classes(self):
        listed = self.ask("partitions", EXAMPLE, "-s", "nn.Linear,relu", "--class", "Linear,ReLU")
        self.assertEqual([found["source"] for found in listed["partitions"]], ["nn.Linear"] * 2 + ["relu"] * 3)

    def test_expect_makes_a_count_a_check(self):
        self.run_fxpart("partitions", EXAMPLE, "-s", "nn.ReLU", "--expect", "3")
        output, errors = self.run_fxpart("partitions", EXAMPLE, "-s", "nn.ReLU", "--expect", "2", status=1)
        self.assertIn("3 partitions", output)
        self.assertIn("is 3, not 2", errors)

    def test_log_levels(self):
        def log(level):
            return self.run_fxpart("partitions", EXAMPLE, "-s", "nn.ReLU", env={"FXPART_LOG": level})[1]

        self.assertEqual(log(""), "")
        self.assertIn("info: class torch.nn.ReLU: 3 partitions", log("info"))
        self.assertNotIn("debug:", log("info"))
        self.assertIn("made relu_1", log("debug"))

    def test_colour_only_on_a_terminal(self):
        def on_terminal(**env):
            reader, writer = pty.openpty()
            subprocess.run([FXPART, "info", EXAMPLE], stdout=writer, env={"TERM": "xterm", **env}, check=True)
            os.close(writer)
            self.addCleanup(os.close, reader)
            return read_terminal(reader)

        self.assertIn(b"\x1b[", on_terminal())
        self.assertNotIn(b"\x1b[", on_terminal(NO_COLOR="1"))
        self.assertNotIn("\x1b", self.run_fxpart("info", EXAMPLE)[0])

    def test_text_from_a_file_stays_text(self):
        name = "a\x1b[31m\n\u202e{}%s"
        node = {"name": name, "op": "call_function", "target": name + "_", "meta": {"nn_module_stack": [[name] * 3]}}
        file = self.write("graph.json", {"torch_version": name, "nodes": [node]})
        for command in (["info"], ["nodes"], ["sources"], ["effects"], ["split"], ["quant", "--preset", "xnnpack"]):
            self.assertNotRegex("".join(self.run_fxpart(*command, file)), "[\x1b\u202e]")
        self.assertEqual(self.ask("nodes", file)["nodes"][0]["name"], name)
        self.assertIn(r"a\x1b[31m\x0a\u202e", self.refusal("nodes", self.write("twice.json", {"nodes": [node, node]})))


class Answers(CommandTest):
    def test_info(self):
        info = self.ask("info", EXAMPLE)
        self.assertEqual((info["torch_version"], info["nodes"]), ("2.13.0", 29))
        self.assertEqual(info["state"]["parameter"], {"count": 11, "bytes": 1368, "unknown_sizes": 0})
        self.assertIn("strict export", info["metadata"]["source_fn_stack"]["consequence"])

    def test_partitions(self):
        result = self.ask("partitions", EXAMPLE, "-s", "nn.Linear", "-s", "relu", "--module", "head", "--edges")
        first = result["partitions"][0]
        self.assertEqual((first["source"], first["module_path"], first["inputs"]), ("nn.Linear", "head.0", ["flatten"]))
        weight = {"node": "p_head_0_weight", "name": "head.0.weight", "kind": "parameter", "dtype": "float32"}
        self.assertEqual(first["param_details"][0], weight | {"shape": [8, 4], "bytes": 128, "bytes_known": True})
        self.assertEqual(result["readers"], [[2], [], [1]])
        dynamic = self.ask("partitions", fixture("dynamic.core"), "-s", "linear")["partitions"][0]
        self.assertRegex(" ".join(dynamic["size_inputs"]), r"^sym_size_int\w*$")

    def test_a_source_that_finds_nothing_is_explained(self):
        def note(*args):
            return self.run_fxpart("partitions", EXAMPLE, *args)[1]

        self.assertIn("these do: nn.Linear (2)", note("-s", "nn.Lineer"))
        self.assertIn("linear (2)", note("-s", "F.linear"))
        self.assertIn("none lies wholly in the selected", note("-s", "nn.Linear", "--module", "block"))
        self.assertIn("a more exact source has", note("-s", "nn.Linear", "-s", "linear"))
        self.assertIn("no call lies in the module 'haed'; did you mean head", note("-s", "relu", "--module", "haed"))

    def test_connected_and_ancestors(self):
        by_module = self.ask("connected", EXAMPLE, "--from", "stem", "--to-module", "block.conv*")
        self.assertEqual((by_module["direct"], by_module["path"]), (False, ["conv2d", "hardswish", "conv2d_1"]))
        hazard = self.ask("connected", fixture("mutating.default"), "--from", "linear", "--to", "tanh")["hazards"][0]
        self.assertEqual((hazard["before"], hazard["after"]), ("relu_", "tanh"))
        between = self.ask("nodes", EXAMPLE, "--descendants", "conv2d_1", "--ancestors", "conv2d_2")["nodes"]
        self.assertEqual([node["name"] for node in between], ["batch_norm", "relu"])

    def test_every_command_that_takes_a_source_honours_rules(self):
        rules = ["--rules", ROOT / "examples" / "rules.json"]
        self.assertEqual(len(self.ask("partitions", EXAMPLE, "-s", "activation", *rules)["partitions"]), 4)
        self.assertEqual(len(self.ask("sequence", EXAMPLE, "conv2d", "activation", *rules)["matches"]), 1)
        self.assertEqual(len(self.ask("match", EXAMPLE, "activation(conv2d(x))", *rules)["matches"]), 1)
        self.assertEqual(len(self.ask("split", EXAMPLE, "--unsupported", "activation", *rules)["fallbacks"]), 4)
        self.assertIn("activation", [source["source"] for source in self.ask("sources", EXAMPLE, *rules)["sources"]])

    def test_match_explains(self):
        result = self.ask("match", EXAMPLE, "conv2d(hardswish(x))", "--explain", "hardswish")
        self.assertEqual(result["explanation"]["miss"]["reason"], "hardswish is also read by add")
        self.assertEqual(
            len(self.ask("match", EXAMPLE, "add(hardswish(_){shared}, _)", "--allow-non-convex")["matches"]), 1
        )
        self.assertEqual(self.ask("match", EXAMPLE, "add(_, conv2d(_))", "--exact-order")["matches"], [])

    def test_a_printed_preset_is_the_built_in_one(self):
        for preset in self.ask("presets")["presets"]:
            copy = self.write("copy.json", self.run_fxpart("presets", preset["name"])[0])
            self.assertEqual(*(self.ask("quant", EXAMPLE, "--preset", which) for which in (copy, preset["name"])))

    def test_quant_roles_and_warnings(self):
        match = self.ask("quant", EXAMPLE, "--preset", "xnnpack")["matches"][-1]
        self.assertEqual(
            match["roles"]["weight"],
            [{"node": "p_head_2_weight", "name": "head.2.weight", "bytes": 64, "bytes_known": True}],
        )
        errors = self.run_fxpart("quant", EXAMPLE, "--preset", "xnnpack", "--class", "Residul")[1]
        self.assertIn("did you mean Residual", errors)

    def test_effects_with_custom_schemas(self):
        call = {"name": "y", "op": "call_function", "target": "lib.fill.default", "args": [{"node": "x"}]}
        graph = self.write("graph.json", {"nodes": [{"name": "x", "op": "placeholder"}, call]})
        self.assertEqual(self.ask("effects", graph)["unknown_operators"], ["lib.fill.default"])
        schemas = self.write("ops.txt", "lib::fill(Tensor(a!) x) -> ()\r\n".encode("utf-16"))
        writes = self.ask("effects", graph, "--schemas", schemas)["writes"]
        self.assertEqual(writes, [{"graph": "", "node": "y", "input": "x", "basis": "schema"}])

    def test_a_split_validates_and_extracts(self):
        model = fixture("mutating.default")
        split = self.ask("split", model, "--unsupported", "aten.relu_")
        first, fallback, last = split["schedules"][0]["order"]
        self.assertEqual(
            (split["partitions"][first["partition"]]["nodes"][-1], fallback), ("select", {"node": "relu_"})
        )
        saved = self.write("split.json", split)
        self.assertTrue(self.ask("validate", model, "--partitions", saved)["valid"])
        region = json.loads(self.run_fxpart("extract", model, "--partitions", saved, "--index", last["partition"])[0])
        self.assertIn("tanh", [node["name"] for node in region["nodes"]])
        fused = self.write("fused.json", [["linear", "select", "tanh"]])
        self.assertEqual(
            self.ask("validate", model, "--partitions", fused, status=1)["violations"][0]["kind"], "hazard"
        )

    def test_chains_validate_from_a_pipe(self):
        def violations(model, *sources, status):
            chains = self.run_fxpart("sequence", model, *sources, "--json")[0].encode()
            return self.ask("validate", model, "--partitions", "-", stdin=chains, status=status)["violations"]

        self.assertEqual(violations(EXAMPLE, "batch_norm", "relu", status=0), [])
        self.assertEqual(violations(EXAMPLE, "hardswish", "add", status=1)[0]["kind"], "cycle")

    def test_a_conflict_lists_its_regions(self):
        pattern = "add(hardswish(_){shared}, y)"
        self.assertEqual(self.ask("split", EXAMPLE, "--keep-pattern", pattern)["conflicts"], [])
        frame = {"nn_module_stack": [["m", "m", "lib.M"]]}
        nodes = [
            {"name": "a", "op": "call_function", "target": "aten.neg.default", "meta": frame},
            {"name": "b", "op": "call_function", "target": "aten.neg.default", "args": [{"node": "a"}]},
            {"name": "c", "op": "call_function", "target": "aten.neg.default", "args": [{"node": "b"}], "meta": frame},
        ]
        conflict = self.ask("split", self.write("graph.json", {"nodes": nodes}), "--keep", "M")["conflicts"][0]
        self.assertEqual((conflict["cycle"], conflict["regions"][0]["nodes"]), (["a", "b", "c"], ["a", "c"]))

    def test_an_extracted_module_answers_like_the_original(self):
        self.run_fxpart("extract", EXAMPLE, "--module", "block", "-o", self.folder / "block.json")
        asked = (self.ask("partitions", file, "-s", "Residual") for file in (self.folder / "block.json", EXAMPLE))
        self.assertEqual(*asked)

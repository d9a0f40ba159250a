"""Input that is valid but is not what its author meant gets a word on standard error, and sound input gets none."""

from command import EXAMPLE, FIXTURES, ROOT, CommandTest, fixture


class Mistakes(CommandTest):
    def remarks(self, *args):
        return self.run_fxpart(*args)[1]

    def preset(self, pattern, **keys):
        return self.write("preset.json", {"patterns": [{"name": "p", "pattern": pattern}], **keys})

    def test_a_misspelled_pattern_wherever_it_stands(self):
        for pattern, remark in [
            ("rellu(x)", "'rellu' is no operator .*; did you mean relu"),
            ("aten.con2d(x)", "'aten.con2d' is no operator .*; did you mean aten.conv2d"),
            ("conv2d(x, weight, group=1)", "conv2d has no argument 'group'; did you mean groups"),
            ("conv3d|interpolate|nn.LSTM|aten.gelu|relu(x)", r"\A\Z"),
        ]:
            support = self.write("support.json", {"unsupported": [{"pattern": pattern}]})
            for command in (
                ["split", "--support", support],
                ["split", "--keep-pattern", pattern],
                ["quant", "--preset", self.preset(pattern)],
                ["sites", "--preset", self.preset(pattern)],
            ):
                self.assertRegex(self.remarks(*command, EXAMPLE), remark, command)

    def test_a_misspelled_pass_through(self):
        notes = self.ask("quant", EXAMPLE, "--preset", self.preset("relu(x)", pass_through=["flaten"]))["notes"]
        self.assertRegex("\n".join(notes), "^'flaten' is no operator .*; did you mean flatten")

    def test_the_in_place_form_of_an_unsupported_operator(self):
        model = fixture("mutating.default")
        self.assertIn("no aten.relu, but has aten.relu_", self.remarks("split", model, "--unsupported", "aten.relu"))
        self.assertNotIn("but has", self.remarks("split", model, "--unsupported", "aten.relu,aten.relu_"))
        self.assertEqual(self.remarks("split", model, "--unsupported", "relu"), "")

    def test_an_operator_that_the_graph_lacks(self):
        self.assertIn("aten.gelu selects no call", self.remarks("split", EXAMPLE, "--unsupported", "aten.gelu"))

    def test_a_capture_that_reads_like_a_call(self):
        self.assertIn("a call is written conv2d()", self.remarks("match", EXAMPLE, "relu(conv2d)"))
        self.assertEqual(self.remarks("match", EXAMPLE, "batch_norm(conv2d)"), "")

    def test_a_weight_under_another_name(self):
        remarks = self.remarks("quant", EXAMPLE, "--preset", self.preset("conv2d(x, w)"))
        self.assertEqual(remarks.count("counts stem.weight as an activation"), 1)

    def test_sound_presets_get_a_note_only_where_decomposition_defeats_them(self):
        noted = {}
        for file in set(FIXTURES.glob("*.torch2.13.pt2")) - {fixture("two_models")}:
            for preset in ("xnnpack", "transformer", ROOT / "examples" / "npu_preset.json"):
                if notes := self.ask("quant", file, "--preset", preset)["notes"]:
                    noted[file, preset] = notes
        self.assertIn("takes batch_norm, conv2d, linear only whole", noted[fixture("classifier.core"), "xnnpack"][0])
        for (file, preset), notes in noted.items():
            self.assertRegex(f"{file.name} {preset} {notes}", r"\.(core|edge)\.\S+ xnnpack \['the graph is decomposed")

    def test_the_operator_with_most_weight_in_float_comes_first(self):
        table = self.run_fxpart("quant", fixture("decoder.default"), "--preset", self.preset("silu(x)"))[0]
        self.assertRegex(table, r"reason for the first\n  aten.linear.default ")

    def test_spellings_from_elsewhere_are_understood(self):
        preset = self.preset("act(linear(x, weight))", definitions=["def act(y) = relu?(y)"])
        self.assertEqual(len(self.ask("quant", EXAMPLE, "--preset", preset)["matches"]), 2)
        graph = self.write("g.json", {"nodes": [{"name": "y", "op": "call_function", "target": "aten::add.Tensor"}]})
        self.assertEqual(self.ask("nodes", graph)["nodes"][0]["target"], "aten.add.Tensor")

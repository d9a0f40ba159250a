"""cost and stages, and the share of flops in other commands."""

import json

from command import EXAMPLE, CommandTest, fixture

TRACE = EXAMPLE.with_suffix(".trace.json.gz")


class Costs(CommandTest):
    def test_shapes_are_read_as_people_type_them(self):
        dynamic = fixture("dynamic.core")
        example = self.ask("cost", dynamic)
        ((symbol, size),) = example["sizes"].items()
        doubled = self.ask("cost", dynamic, "--shape", f"{symbol}={2 * size}")
        self.assertGreater(doubled["peak_bytes"], example["peak_bytes"])
        for sizes in ("1,3,8,8", "(1, 3, 8, 8)", "[1,3,8,8]", "1x3x8x8"):
            self.assertEqual(self.ask("cost", EXAMPLE, "--shape", f"image={sizes}"), self.ask("cost", EXAMPLE))
        self.assertIn("the export fixed it", self.refusal("cost", EXAMPLE, "--shape", "image=2,3,8,8"))
        self.assertIn("whole numbers", self.refusal("cost", EXAMPLE, "--shape", "image=1,3,1.5,8"))
        self.assertIn("INPUT=SIZES", self.refusal("cost", EXAMPLE, "--shape", "1,3,8,8"))

    def test_a_file_of_formulas_replaces_built_in_ones(self):
        formulas = self.write("ops.json", {"operators": {"aten.conv2d": 0, "aten.linear": "100"}})
        self.assertEqual(self.ask("cost", EXAMPLE, "--formulas", formulas)["flops"], 200)
        broken = self.write("broken.json", {"operators": {"aten.conv2d": "2 *"}})
        self.assertRegex(self.refusal("cost", EXAMPLE, "--formulas", broken), "broken.json.*conv2d.*column 4")

    def test_shares_of_flops_agree_with_the_breakdown(self):
        counted = self.ask("cost", EXAMPLE, "--by", "op")
        linear = next(row["flops"] for row in counted["breakdown"]["rows"] if row["name"] == "aten.linear")
        share = {"flops": linear, "total_flops": counted["flops"], "is_lower_bound": False}
        self.assertEqual(self.ask("match", EXAMPLE, "linear(x)", "--cost")["cost"], share)
        self.assertEqual(self.ask("split", EXAMPLE, "--unsupported", "conv2d", "--cost")["cost"], share)
        self.assertEqual(self.ask("quant", EXAMPLE, "--preset", "xnnpack", "--module", "head", "--cost")["cost"], share)
        for selection in (["-s", "nn.Linear"], ["--pattern", "linear(x)"], ["--class", "nn.Linear"]):
            self.assertEqual(self.ask("cost", EXAMPLE, *selection)["breakdown"]["rows"][0]["flops"], linear)
        self.assertIn("Flops covered", self.run_fxpart("match", EXAMPLE, "linear(x)", "--cost")[0])

    def test_a_profile_is_summed_by_module_source_match_and_line(self):
        for grouping in ([], ["--by", "source"], ["--by", "line"]):
            measured = self.ask("profile", EXAMPLE, "--trace", TRACE, *grouping)
            top = [row["seconds"] for row in measured["breakdown"]["rows"] if row["depth"] == 0]
            self.assertAlmostEqual(sum(top), measured["placed_seconds"], 12)
        linears = sum(node["seconds"] for node in measured["nodes"] if node["node"].startswith("linear"))
        for selection in (["-s", "nn.Linear"], ["--pattern", "linear(x)"]):
            rows = self.ask("profile", EXAMPLE, "--trace", TRACE, *selection)["breakdown"]["rows"]
            self.assertAlmostEqual(rows[1]["seconds"], linears, 12)


class Stages(CommandTest):
    def test_a_trace_and_its_profile_give_the_same_stages(self):
        times = self.write("times.json", self.ask("profile", EXAMPLE, "--trace", TRACE))
        by_trace = self.ask("stages", EXAMPLE, "-k", 3, "--trace", TRACE)
        self.assertEqual(by_trace, self.ask("stages", EXAMPLE, "-k", 3, "--times", times))
        self.assertEqual((len(by_trace["stages"]), by_trace["balance"]), (3, "time"))

    def test_quantities_take_units(self):
        rates = ["-k", 2, "--flops-per-second", "1G", "--bandwidth"]
        answers = [
            self.ask("stages", EXAMPLE, *rates, rate) for rate in ("2.048e9", "2048MB/s", "2000000 KiB", "2048000kB")
        ]
        self.assertEqual(answers, [answers[0]] * 4)
        for wrong in ("fast", "0", "25Gb", "inf", "1,000"):
            self.assertIn("--bandwidth is", self.refusal("stages", EXAMPLE, *rates, wrong))
        self.assertIn("-k", self.refusal("stages", EXAMPLE))

    def test_what_cannot_fit_gives_the_reason_and_no_plan(self):
        output, _ = self.run_fxpart(
            "stages", EXAMPLE, "--max-bytes", 100, "--emit", self.folder / "plan", "--json", status=1
        )
        self.assertIn("a stage may hold 100", json.loads(output)["reason"])
        self.assertFalse((self.folder / "plan").exists())

    def test_kept_sources_stay_in_one_stage(self):
        def stages_of_block(*options):
            block = set(self.ask("partitions", EXAMPLE, "-s", "Residual")["partitions"][0]["nodes"])
            return sum(bool(block & set(s["nodes"])) for s in self.ask("stages", EXAMPLE, "-k", 3, *options)["stages"])

        self.assertGreater(stages_of_block(), 1)
        self.assertEqual(stages_of_block("--keep", "Residual"), 1)

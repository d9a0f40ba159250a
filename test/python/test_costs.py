"""Costs and stages, without PyTorch."""

import json

import fxpart
from command import EXAMPLE, CommandTest


class Costs(CommandTest):
    def setUp(self):
        super().setUp()
        self.graph = fxpart.load(EXAMPLE)

    def test_results_are_the_commands(self):
        self.assertEqual(str(fxpart.cost(self.graph)) + "\n", self.run_fxpart("cost", EXAMPLE)[0])
        self.assertEqual(str(fxpart.stages(self.graph, 2)) + "\n", self.run_fxpart("stages", EXAMPLE, "-k", 2)[0])

    def test_regions_and_times_make_a_breakdown(self):
        linears = fxpart.get_source_partitions(self.graph, ["nn.Linear"])
        rows = fxpart.cost(self.graph, regions=linears, times={"linear_1": 2}).breakdown.rows
        self.assertEqual(
            [(row.name, row.seconds) for row in rows[1:]], [("nn.Linear", 2), ("linear_1", 2), ("linear", None)]
        )
        self.assertEqual(fxpart.flop_share(self.graph, linears["nn.Linear"]).flops, rows[0].flops)
        measured = fxpart.profile(self.graph, EXAMPLE.with_suffix(".trace.json.gz"))
        self.assertAlmostEqual(
            fxpart.cost(self.graph, times=measured).breakdown.rows[0].seconds, measured.placed_seconds
        )

    def test_mistakes_are_refused(self):
        for mistake in ({"by": "layer"}, {"order": "time"}, {"shapes": {"image": (-1,)}}, {"by": "op", "regions": []}):
            self.assertRaises(fxpart.QueryError, fxpart.cost, self.graph, **mistake)
        self.assertRaises(fxpart.InputError, fxpart.cost, self.graph, formulas={"aten.relu": "1 +"})
        self.assertRaises(TypeError, fxpart.stages, self.graph, 2, at_modules="block")

    def test_stages_are_saved_as_a_chain(self):
        program = fxpart.load_program(EXAMPLE)
        cut = fxpart.stages(program, 3, at_modules=True)
        self.assertEqual(len(cut.split_points), 2)
        program.save_plan(cut, self.folder / "plan", chain=True)
        steps = json.loads((self.folder / "plan" / "plan.json").read_text())["steps"]
        self.assertEqual([step["outputs"] for step in steps[:-1]], [step["inputs"] for step in steps[1:]])
        with self.assertRaisesRegex(fxpart.QueryError, "no stages to save"):
            program.save_plan(fxpart.stages(program, max_bytes=1), self.folder / "none")

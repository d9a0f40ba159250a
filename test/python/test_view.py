"""The options of `fxpart.view` that take other graphs and results. The page itself is tested in viewer/test."""

import fxpart
from command import EXAMPLE, CommandTest, fixture, needs_viewer


@needs_viewer
class View(CommandTest):
    def assert_same_page(self, page, *arguments):
        self.assertTrue(page.html == self.run_fxpart("view", *arguments, "-o", "-")[0], arguments)

    def test_a_diff_and_lines_give_the_commands_page(self):
        after = fixture("revised.default")
        self.assert_same_page(fxpart.view(after, before=EXAMPLE, lines=True), after, "--diff", EXAMPLE, "--lines")

    def test_costs_give_the_commands_page(self):
        for name in ("decoder.default", "selecting.default", "looping.default"):
            graph = fxpart.load(fixture(name))
            self.assert_same_page(fxpart.view(graph, cost=fxpart.cost(graph)), fixture(name), "--cost")

    def test_times_and_stages_give_the_commands_page(self):
        graph, times = fxpart.load(EXAMPLE), {"conv2d": 0.5, "relu": 0.25, "linear": 0.125}
        file = self.write("times.json", times)
        stages = fxpart.stages(graph, 2, times=times, at_modules=True)
        for given in (times, file):
            page = fxpart.view(graph, times=given, stages=stages)
            self.assert_same_page(page, EXAMPLE, "--times", file, "-k", 2, "--at-modules")

    def test_results_must_be_of_the_same_graph(self):
        graph, other = fxpart.load(EXAMPLE), fxpart.load(fixture("decoder.default"))
        self.assertRaises(fxpart.QueryError, fxpart.view, graph, cost=fxpart.cost(other))
        self.assertRaises(fxpart.QueryError, fxpart.view, graph, stages=fxpart.stages(other, 2))
        self.assertRaisesRegex(TypeError, "fxpart.cost", fxpart.view, graph, cost=True)

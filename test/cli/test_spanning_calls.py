"""A call that spans a no_grad block has a partition in each graph, and counts once."""

from command import CommandTest, needs_viewer
from test_view import data_of

IN_NET = {
    "nn_module_stack": [["net", "net", "my.Net"]],
    "stack_trace": 'File "model.py", line 7, in forward\n    return self.net(x)',
}


def call(name, target, *args, meta=IN_NET):
    return {"name": name, "op": "call_function", "target": target, "args": list(args), "meta": meta}


BODY = [
    {"name": "a", "op": "placeholder"},
    call("cos", "aten.cos.default", {"node": "a"}),
    {"name": "output", "op": "output", "args": [[{"node": "cos"}]]},
]
TOP = [
    {"name": "x", "op": "placeholder"},
    {"name": "body", "op": "get_attr", "target": "body"},
    call("block", "higher_order.wrap_with_set_grad_enabled", False, {"node": "body"}, {"node": "x"}),
    call("k", "operator.getitem", {"node": "block"}, 0),
    call("mul", "aten.mul.Tensor", {"node": "x"}, {"node": "k"}),
]


class SpanningCalls(CommandTest):
    def setUp(self):
        super().setUp()
        self.file = self.write("graph.json", {"nodes": TOP, "graphs": {"body": {"nodes": BODY}}})

    def test_tables_and_suggestions_count_calls(self):
        self.assertRegex(self.run_fxpart("sources", self.file)[0], r"source +calls\n +Net +1\n")
        table = self.run_fxpart("partitions", self.file, "-s", "Net")[0]
        self.assertRegex(table, r"^Net: 1 call in 2 partitions\n.*same call as\n.*\n.* 0\n$")
        self.assertIn("Net (1)", self.run_fxpart("partitions", self.file, "-s", "Nett")[1])
        self.assertEqual([site["count"] for site in self.ask("sites", self.file, "-s", "Net")["sites"]], [1])

    def test_json_has_both_counts(self):
        listed = self.ask("sources", self.file)["sources"][0]
        self.assertEqual(listed, {"source": "Net", "kind": "class", "partitions": 2, "calls": 1})
        self.assertEqual([p["call_id"] for p in self.ask("partitions", self.file, "-s", "Net")["partitions"]], [0, 0])

    def test_expect_takes_either_count_and_names_both(self):
        command = ["partitions", self.file, "-s", "Net", "--expect"]
        self.assertEqual(self.run_fxpart(*command, 1)[1], "")
        self.assertIn("that of calls is 1", self.run_fxpart(*command, 2)[1])
        self.assertIn("calls (in 2 partitions) is 1, not 3", self.run_fxpart(*command, 3, status=1)[1])

    @needs_viewer
    def test_the_viewer_is_told_which_partitions_are_one_call(self):
        (overlay,) = data_of(self.run_fxpart("view", self.file, "-s", "Net", "-o", "-")[0])["overlays"]
        self.assertEqual(overlay["summary"], [["Calls", "1"], ["Partitions", "2"]])
        self.assertEqual([region.get("continues") for region in overlay["regions"]], [None, 0])

"""Loading, nodes, lifetimes, errors and threads."""

import copy
import gc
import inspect
import os
import pickle
import subprocess
import sys
import threading
import unittest

import fxpart
from command import EXAMPLE, ROOT, CommandTest, fixture


class Loading(CommandTest):
    def test_paths_and_bytes_give_one_graph(self):
        odd = self.write(os.fsdecode(b"caf\xe9.pt2"), EXAMPLE.read_bytes())
        expected = [node["name"] for node in self.ask("nodes", EXAMPLE)["nodes"]]
        for given in (EXAMPLE, str(EXAMPLE), odd, EXAMPLE.read_bytes(), memoryview(EXAMPLE.read_bytes())):
            self.assertEqual([node.name for node in fxpart.load(given)], expected)

    def test_errors_name_the_file_and_the_cause(self):
        cases = {
            "unreadable": self.folder / "absent.pt2",
            "empty": self.write("empty.pt2", b""),
            "truncated": self.write("cut.pt2", EXAMPLE.read_bytes()[:500]),
            "malformed": self.write("bad.json", '{"nodes": [}]}'),
            "unknown_model": fixture("two_models"),
        }
        for kind, file in cases.items():
            with self.subTest(kind), self.assertRaises(fxpart.InputError) as caught:
                fxpart.load(file)
            error = pickle.loads(pickle.dumps(caught.exception))
            self.assertEqual((error.kind, error.file), (kind, str(file)))
            self.assertIn(error.cause, str(error))

    def test_a_path_is_not_cut_at_a_null_character(self):
        self.assertRaisesRegex(fxpart.QueryError, "null character", fxpart.load, f"{EXAMPLE}\0.txt")

    def test_a_model_is_chosen_by_name(self):
        with self.assertRaisesRegex(fxpart.InputError, "absent"):
            fxpart.load(fixture("two_models"), model="absent")

    def test_limits(self):
        with self.assertRaises(fxpart.InputError) as caught:
            fxpart.load(EXAMPLE, limits=fxpart.Limits(nodes=5))
        self.assertEqual(caught.exception.kind, "too_large")
        self.assertRaisesRegex(fxpart.QueryError, "nodes is -1", fxpart.Limits, nodes=-1)

    def test_rules_as_a_file_or_a_dictionary(self):
        for rules in (ROOT / "examples" / "rules.json", {"families": {"activation": ["relu", "hardswish"]}}):
            found = fxpart.get_source_partitions(fxpart.load(EXAMPLE, rules=rules), ["activation"])
            self.assertEqual(len(found["activation"]), 4)
        self.assertRaisesRegex(fxpart.InputError, "famlies", fxpart.load, EXAMPLE, rules={"famlies": {}})

    def test_schemas_as_files_or_text(self):
        call = {"name": "y", "op": "call_function", "target": "mylib.bump.default", "args": [{"node": "x"}]}
        file = self.write("graph.json", {"nodes": [{"name": "x", "op": "placeholder"}, call]})
        self.assertEqual(fxpart.effects(fxpart.load(file)).unknown_operators, ["mylib.bump.default"])
        schema = "mylib::bump(Tensor(a!) x) -> ()"
        for given in (schema, self.write("schemas.txt", schema)):
            self.assertEqual(repr(fxpart.effects(fxpart.load(file, schemas=[given])).mutations[0].writers), "[y]")

    def test_save_writes_what_convert_does_but_never_over_the_input(self):
        file = self.write("model.pt2", EXAMPLE.read_bytes())
        graph = fxpart.load(file)
        fxpart.save(graph, self.folder / "graph.json")
        self.assertEqual((self.folder / "graph.json").read_text(), self.run_fxpart("convert", file)[0])
        self.assertRaisesRegex(fxpart.QueryError, "is the input", fxpart.save, graph, file)
        self.assertRaises(fxpart.OutputError, fxpart.save, graph, self.folder / "absent" / "graph.json")


class Nodes(unittest.TestCase):
    def test_what_a_node_holds(self):
        graph = fxpart.load(EXAMPLE)
        node, weight = graph["linear"], graph["p_head_0_weight"]
        self.assertEqual((node.op, node.target, node.module_path), ("call_function", "aten.linear.default", "head.0"))
        self.assertEqual(node.args, (graph["flatten"], weight, graph["p_head_0_bias"]))
        self.assertEqual((node.inputs, node.users, node.state), (list(node.args), [graph["relu_2"]], None))
        self.assertEqual(weight.value, fxpart.Value("tensor", "float32", (8, 4), 128))
        self.assertEqual(weight.state, fxpart.State("parameter", "head.0.weight"))
        self.assertEqual(list(node.meta["nn_module_stack"].values())[-1], ("head.0", "torch.nn.modules.linear.Linear"))
        self.assertEqual(sorted([node, weight]), [weight, node])
        backwards = graph.nodes[::-1]
        self.assertEqual(sorted(backwards), graph.nodes)

    def test_every_kind_of_argument(self):
        graph = fxpart.load(
            b"""{"nodes": [{"name": "x", "op": "placeholder", "value": {"dtype": "int8", "shape": ["s0", 2, null]}},
            {"name": "y", "op": "call_function", "target": "f", "args": [[{"node": "x"}, null], true, 1, 0.5, "s"],
             "kwargs": {"d": {"dict": {"t": {"literal": "torch.int8"}}}}}]}"""
        )
        self.assertEqual(repr(graph["y"].args), "([x, None], True, 1, 0.5, 's')")
        self.assertEqual(graph["y"].kwargs, {"d": {"t": fxpart.Literal("torch.int8")}})
        self.assertEqual(graph["x"].value.shape, ("s0", 2, None))

    def test_nested_nodes_have_qualified_names(self):
        graph = fxpart.load(fixture("branching.strict"))
        node = graph["true_graph_0:relu"]
        self.assertEqual((node.name, node.subgraph, repr(node)), ("relu", "true_graph_0", "true_graph_0:relu"))
        self.assertIn(node, graph)
        self.assertNotIn("relu_9", graph)
        self.assertRaisesRegex(fxpart.QueryError, "sin", graph.__getitem__, "sinn")
        self.assertRaisesRegex(TypeError, "name of a node", graph.__getitem__, 0)

    def test_a_node_or_a_report_keeps_its_graph_alive(self):
        node = fxpart.load(EXAMPLE)["relu"]
        table = fxpart.diff(fxpart.load(EXAMPLE), fxpart.load(fixture("classifier.qdq")))
        expected = str(table)
        table.changes.clear()
        gc.collect()
        others = [fxpart.load(fixture("decoder.core")) for _ in range(4)]
        self.assertEqual([read.name for read in node.inputs], ["batch_norm"])
        self.assertEqual(str(table), expected)
        self.assertNotIn(node, others[0])

    def test_a_node_of_another_graph_is_refused(self):
        graph, other = fxpart.load(EXAMPLE), fxpart.load(EXAMPLE)
        own, foreign = fxpart.make_region(graph, ["batch_norm"]), fxpart.make_region(other, ["relu"])
        self.assertNotEqual(graph["relu"], other["relu"])
        self.assertEqual(copy.deepcopy(own), own)
        for ask in (
            lambda: fxpart.ancestors(graph, foreign),
            lambda: fxpart.connectivity(graph, own, foreign),
            lambda: fxpart.check_subgraphs_connected(own, foreign),
            lambda: fxpart.explain_match(graph, "relu(x)", other["relu"]),
            lambda: fxpart.split(graph, {}, keep_together=[foreign]),
            lambda: fxpart.validate_partitions(graph, [foreign]),
            lambda: fxpart.extract(graph, foreign),
        ):
            self.assertRaisesRegex(fxpart.QueryError, "relu is a node of another graph", ask)

    def test_reprs_are_short_and_say_what_they_hold(self):
        graph = fxpart.load(EXAMPLE)
        self.assertRegex(repr(graph), r"<fxpart.Graph of \d+ nodes from '.*classifier.pt2'>")
        self.assertEqual(
            repr(fxpart.get_source_partitions(graph, ["nn.ReLU"])["nn.ReLU"][1]),
            "SourcePartition(nodes=[relu_1], input_nodes=[add], output_nodes=[relu_1], params=[], source='nn.ReLU', "
            "module_path='block.act', call_index=1)",
        )
        self.assertRegex(repr(fxpart.plan_quantization(graph, "xnnpack")), r"^QuantReport\(matches=<7>, ")


class Package(CommandTest):
    def python(self, program, *arguments):
        done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True, timeout=120)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout

    def test_only_fx_and_quantizer_import_pytorch(self):
        self.write("torch.py", "raise ModuleNotFoundError('no torch here')")
        program = """if True:
            import sys
            sys.path.insert(0, sys.argv[1])
            import fxpart
            fxpart.split(fxpart.load(sys.argv[2]), {})
            for name in ("fx", "quantizer"):
                try:
                    getattr(fxpart, name)
                except ImportError as error:
                    print(*error.__notes__)
        """
        self.assertEqual(self.python(program, self.folder, EXAMPLE).count("needs PyTorch"), 2)

    def test_the_version_is_the_commands(self):
        self.assertIn(fxpart.__version__, self.run_fxpart("--version")[0].split())

    def test_every_public_name_is_documented(self):
        manual = (ROOT / "docs" / "python.md").read_text()
        for name in fxpart.__all__:
            item = getattr(fxpart, name)
            self.assertFalse(item.__doc__.startswith(f"{name}("), name)
            self.assertTrue(f"`{name}" in manual or not inspect.isfunction(item), name)

    def test_long_calls_let_other_threads_run(self):
        """With this switch interval, the other thread can run only while a call has released the GIL."""
        graph = fxpart.load(fixture("decoder.core"))
        content = fixture("decoder.core").read_bytes()
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)
        for name, call in {
            "load": lambda: fxpart.load(content),
            "partitions": lambda: fxpart.get_source_partitions(graph, ["nn.Linear"]),
            "sequence": lambda: fxpart.find_sequential_partitions(graph, ["aten.mul", "aten.add"]),
            "match": lambda: fxpart.find_matches(graph, "add(mul(a, b), c)"),
            "quant": lambda: fxpart.plan_quantization(graph, "transformer"),
            "split": lambda: fxpart.split(graph, lambda node: True),
        }.items():
            call()
            gate, ran = threading.Event(), []
            thread = threading.Thread(target=lambda gate=gate, ran=ran: ran.append(gate.wait()))
            thread.start()
            gate.set()
            for _ in range(100_000):
                if not call() or ran:
                    break
            had_run = bool(ran)
            thread.join()
            self.assertTrue(had_run, name)

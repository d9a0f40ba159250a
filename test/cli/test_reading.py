"""Weights, sizes and unusual entries of a file are read rightly, and survive graph JSON."""

import io
import json
import re
import warnings
import zipfile

from command import EXAMPLE, CommandTest, fixture

INNER = "export.access_subclass_inner_tensor.default"


def entries_of(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def entry_named(entries, ending):
    (name,) = (name for name in entries if name.endswith(ending))
    return name


def zipped(pairs):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, content in pairs:
            archive.writestr(name, content)
    return buffer.getvalue()


def tensor(dtype, *shape):
    return {"dtype": dtype, "shape": list(shape)}


def given(name, value=None):
    return {"name": name, "op": "placeholder", "value": value}


def weight(name, value=None, **more):
    return given(name, value or tensor("float32", 4)) | {"state": {"kind": "parameter", "name": name}} | more


def call(name, target, *args, value=None):
    """An argument that starts with % names a node."""

    def linked(argument):
        if isinstance(argument, list):
            return [linked(item) for item in argument]
        return {"node": argument[1:]} if isinstance(argument, str) and argument.startswith("%") else argument

    return {"name": name, "op": "call_function", "target": target, "args": linked(list(args)), "value": value}


def returned(*names):
    return {"name": "output", "op": "output", "args": [[{"node": name} for name in names]]}


def invoking(operands, body, inputs):
    """A graph that runs `body` once on each of `operands`."""
    calls = [call(f"on_{name}", "higher_order.invoke_subgraph", "%g", "id", f"%{name}") for name in operands]
    return {
        "nodes": [*inputs, {"name": "g", "op": "get_attr", "target": "g"}, *calls],
        "graphs": {"g": {"nodes": body}},
    }


class ReadingTest(CommandTest):
    def nodes(self, file, *options):
        return {node["name"]: node for node in self.ask("nodes", file, *options)["nodes"]}

    def parameters(self, file):
        total = self.ask("info", file)["state"]["parameter"]
        return total["count"], total["bytes"], total["unknown_sizes"]

    def with_graph_json(self, file):
        return file, self.write("converted.json", self.run_fxpart("convert", file)[0])

    def export_json(self, file):
        entries = entries_of(file)
        return entries[entry_named(entries, ("model.json", "program.json"))].decode()


class Weights(ReadingTest):
    def test_tied_weights_count_once(self):
        for file in self.with_graph_json(fixture("tied.default")):
            self.assertEqual(self.parameters(file), (1, 16 * 4 * 4, 0))
            self.assertEqual(self.ask("info", file)["tied"], {"head.weight": "table.weight"})
        stored = [node.get("storage_id") for node in json.loads(file.read_text())["nodes"][:3]]
        self.assertEqual(stored, [1, 1, None])

    def test_quant_counts_tied_weights_once_when_both_are_read(self):
        square = tensor("float32", 4, 4)
        second = weight("b", square, state={"kind": "parameter", "name": "b", "tied_to": "a"})
        layers = [call("y", "aten.linear.default", "%x", "%a"), call("z", "aten.linear.default", "%y", "%b")]
        file = self.write("g.json", {"nodes": [weight("a", square), second, given("x"), *layers, returned("z")]})
        coverage = self.ask("quant", file, "--preset", "xnnpack")["coverage"]
        self.assertEqual((coverage["quantized_weight_bytes"], coverage["weight_bytes"]), (64, 64))

    def test_a_file_that_cannot_tell_ties_says_so(self):
        entries = entries_of(fixture("tied.default"))
        config, payload = entry_named(entries, "weights_config.json"), entry_named(entries, "weight_0")
        for name, content in {
            "bare JSON": self.export_json(fixture("tied.default")),
            "a damaged config": zipped((entries | {config: entries[config][:-9]}).items()),
            "weights without data": zipped((entries | {payload: b""}).items()),
        }.items():
            with self.subTest(name):
                info = self.ask("info", self.write("model", content))
                self.assertEqual((info["state"]["parameter"]["bytes"], info["tied"]), (512, {}))
                self.assertRegex(info["notes"][0], "may be counted twice, such as table.weight")
        self.assertEqual(self.ask("info", EXAMPLE)["notes"], [])

    def test_inner_tensors_are_params(self):
        for file in self.with_graph_json(fixture("layer.subclass")):
            answer = self.ask("partitions", file, "-s", "nn.Linear")
            (layer,) = answer["partitions"]
            self.assertEqual((layer["inputs"], answer["notes"]), (["input"], []))
            details = {param["name"]: (param["dtype"], param["bytes"]) for param in layer["param_details"]}
            inner = {"qdata": ("int8", 256), "scale": ("float32", 32), "zero_point": ("int8", 8)}
            self.assertEqual(details, {f"0.weight.{name}": facts for name, facts in inner.items()})
            self.assertEqual(self.parameters(file), (1, 296, 0))
            self.assertEqual(self.ask("quant", file, "--preset", "xnnpack")["coverage"]["weight_bytes"], 296)

    def test_a_subclass_inside_a_subclass_counts_its_leaves_once(self):
        nodes = [
            weight("w", tensor("float32", 100)),
            call("packed", INNER, "%w", "packed", value=tensor("float32", 100)),
            call("data", INNER, "%packed", "data", value=tensor("uint8", 50)),
            call("again", INNER, "%w", "packed", value=tensor("float32", 100)),
            call("scale", INNER, "%w", "scale", value=tensor("float16", 1)),
            given("x"),
            call("of_input", INNER, "%x", "data"),
        ]
        file = self.write("g.json", {"nodes": nodes})
        self.assertEqual(self.parameters(file), (1, 52, 0))
        found = self.nodes(file)
        self.assertEqual((found["data"]["state"]["name"], found["again"]["bytes"]), ("w.packed.data", 50))
        self.assertNotIn("state", found["of_input"])

    def test_a_subclass_that_is_never_unpacked_has_an_unknown_size(self):
        entries = entries_of(fixture("tied.default"))
        config = entry_named(entries, "weights_config.json")
        entries[config] = entries[config].replace(b'"use_pickle": false', b'"use_pickle": true')
        for file in self.with_graph_json(self.write("model.pt2", zipped(entries.items()))):
            self.assertEqual(self.parameters(file), (2, 0, 2))
            self.assertRegex(self.run_fxpart("info", file)[0], r"parameters +2, unknown\n")
            self.assertRegex(self.run_fxpart("quant", file, "--preset", "xnnpack")[0], r"weights +unknown of unknown\n")

    def test_a_nested_placeholder_is_state_only_if_every_caller_feeds_it_state(self):
        body = [given("a"), call("r", "aten.relu.default", "%a")]
        for operands, params in (("wv", ["a"]), ("wx", []), ("xw", [])):
            file = self.write("g.json", invoking(operands, body, [weight("w"), weight("v"), given("x")]))
            self.assertEqual(self.ask("partitions", file, "-s", "aten.relu")["partitions"][0]["params"], params)

    def test_a_nested_graph_unpacks_the_weight_of_each_caller(self):
        body = [given("a"), call("q", INNER, "%a", "qdata", value=tensor("int8", 4))]
        self.assertEqual(self.parameters(self.write("g.json", invoking("wv", body, map(weight, "wv")))), (2, 8, 0))


class Sizes(ReadingTest):
    def test_sizes_ranges_and_unknown_bytes(self):
        for file in self.with_graph_json(fixture("selecting.default")):
            nodes = self.nodes(file)
            rows = nodes["x"]["shape"][0]
            self.assertEqual(nodes["floordiv"]["expression"], f"({rows} + 1)//2")
            self.assertEqual((nodes["slice_1"]["shape"], nodes["slice_1"]["bytes"]), ([f"{rows} - 1", 2], 40))
            self.assertEqual((nodes["relu"]["bytes_known"], nodes["x"]["bytes_known"]), (False, True))
            self.assertIn({"expression": rows, "min": 4, "max": 64}, self.ask("info", file)["ranges"])
            self.assertIn(f"4 <= {rows} <= 64", self.run_fxpart("info", file)[0])

    def test_every_releases_open_end_is_open(self):
        document = json.loads(self.export_json(fixture("selecting.default")))
        for end in (None, float("inf"), 2**63 - 2, 2**63):
            document["range_constraints"] = {"s0": {"min_val": 2**53 + 1, "max_val": end}}
            ranges = self.ask("info", self.write("model.json", document))["ranges"]
            self.assertEqual(ranges, [{"expression": "s0", "min": 2**53 + 1, "max": None}])

    def test_expressions_have_one_spelling(self):
        s0 = "Symbol('s0', positive=True, integer=True)"
        deep = "(" * 5000 + "s0" + ")" * 5000
        spellings = {
            "s0 - 1": [f"Add({s0}, Integer(-1))", "-1 + s0", "s0 + -1"],
            "5 - 2*s0": [f"Add(Mul(Integer(-1), Integer(2), {s0}), Integer(5))", "-2*s0 + 5"],
            "2*(s0//2)": [f"Mul(Integer(2), FloorDiv({s0}, Integer(2)))", "2*((s0//2))"],
            "s0 == 3": [f"Equality({s0}, Integer(3))", "Eq(s0, 3)"],
            "0.1*s0": [f"Mul(Float('0.10000000000000001', precision=53), {s0})", "0.100000000000000*s0"],
            **{other: [other] for other in ("two words", "Add(s0,", "s0 +", deep)},
        }
        sizes = [{"as_expr": {"expr_str": text}} for texts in spellings.values() for text in texts]
        graph = {"inputs": [{"as_tensor": {"name": "x"}}], "nodes": [], "outputs": []}
        file = self.write("model.json", {"graph_module": {"graph": graph | {"tensor_values": {"x": {"sizes": sizes}}}}})
        self.assertEqual(self.nodes(file)["x"]["shape"], [one for one, texts in spellings.items() for _ in texts])

    def test_loss_and_gradients(self):
        for file in self.with_graph_json(fixture("loss.joint")):
            info = self.ask("info", file)
            loss, of_weight, of_bias = (output["node"] for output in info["outputs"])
            self.assertEqual(info["loss"], loss)
            self.assertEqual(
                info["gradients"], [{"node": of_weight, "of": "fc.weight"}, {"node": of_bias, "of": "fc.bias"}]
            )


class Diffs(ReadingTest):
    def changes(self, before, after):
        files = self.write("a.json", before), self.write("b.json", after)
        changes = self.ask("diff", *files, status=1)["changes"]
        return [(change["kind"], change["subject"], change["before"], change["after"]) for change in changes]

    def test_a_weight_that_changes_places(self):
        def graph(target, *args):
            constant = weight("c", state={"kind": "constant", "name": "lifted_tensor_0"})
            return {"nodes": [weight("w"), constant, given("x"), call("y", target, *args), returned("y")]}

        self.assertEqual(
            self.changes(graph("aten.sub.Tensor", "%x", "%w"), graph("aten.sub.Tensor", "%w", "%x")),
            [("wiring", "other", "w", "no state"), ("wiring", "self", "no state", "w")],
        )
        self.assertEqual(
            self.changes(graph("aten.cat.default", ["%x", "%c"]), graph("aten.cat.default", ["%c", "%x"])),
            [("wiring", "tensors[0]", "no state", "state"), ("wiring", "tensors[1]", "state", "no state")],
        )
        self.assertEqual(
            self.changes(graph("aten.sub.Tensor", "%c", "%w"), graph("aten.sub.Tensor", "%w", "%c")),
            [("wiring", "other", "w", "state"), ("wiring", "self", "state", "w")],
        )
        outputs = ({"nodes": [weight("w"), given("x"), returned(*order)]} for order in ("wx", "xw"))
        self.assertEqual(
            [change[:2] for change in self.changes(*outputs)], [("wiring", "result[0]"), ("wiring", "result[1]")]
        )

    def dynamic(self, rows, others, top, count):
        size = {"kind": "size", "symbolic_value": count}
        nodes = [
            given("x", tensor("float32", rows)),
            given("y", tensor("float32", others)),
            call("both", "aten.cat.default", ["%x", "%y"], value=tensor("float32", " + ".join(sorted([rows, others])))),
            call("n", "aten.sym_size.int", "%x", 0, value=size),
            call("scaled", "aten.mul.Tensor", "%x", "%n", value=tensor("float32", rows)),
            returned("both", "scaled"),
        ]
        return {"nodes": nodes, "size_ranges": [{"expression": rows, "min": 2, "max": top}]}

    def test_ranges_and_size_arguments_differ_whatever_the_symbols_are_called(self):
        first = self.dynamic("s1", "s2", 16, "s1")
        self.run_fxpart("diff", self.write("a.json", first), self.write("b.json", self.dynamic("s9", "s3", 16, "s9")))
        self.assertEqual(
            self.changes(first, self.dynamic("s9", "s3", None, "s9")), [("range", "s0", "2 <= s0 <= 16", "s0 >= 2")]
        )
        self.assertEqual(self.changes(first, self.dynamic("s9", "s3", 16, "s3")), [("argument", "other", "s0", "s1")])
        from_zero = self.write("zero.json", first | {"size_ranges": [{"expression": "s1", "min": 0, "max": 16}]})
        for release, status in (("2.3", 0), ("2.4", 1)):
            self.run_fxpart("diff", self.write("a.json", first | {"torch_version": release}), from_zero, status=status)
        bare = self.write("bare.json", {"nodes": first["nodes"]})
        self.assertRegex(self.ask("diff", self.write("a.json", first), bare)["notes"][0], "records the ranges")


class Files(ReadingTest):
    def test_arguments_that_are_no_ordinary_constants(self):
        arguments = [
            ("other", {"as_int": 2**63}, {"literal": str(2**63)}),
            (
                "other",
                {"as_ints": [-(2**63), -(2**63) - 1, 10**30]},
                [-(2**63), *({"literal": str(n)} for n in (-(2**63) - 1, 10**30))],
            ),
            ("end", {"as_int": 2**63}, 2**63 - 1),
            (
                "other",
                {"as_custom_obj": {"name": "_custom_obj_0", "class_fqn": "my.Setting"}},
                {"literal": "<my.Setting>"},
            ),
            ("other", {"as_complex": {"real": -0.0, "imag": -2.0}}, {"literal": "(-0-2j)"}),
            *(
                ("dtype", {"as_scalar_type": code}, {"literal": f"torch.{name}"})
                for code, name in enumerate(("uint16", "float8_e5m2", "float8_e4m3fn"), 14)
            ),
        ]
        inputs = [{"name": name, "arg": argument, "kind": 1} for name, argument, _ in arguments]
        graph = {"inputs": [], "outputs": [], "nodes": [{"target": "torch.ops.my.op.default", "inputs": inputs}]}
        _, converted = self.with_graph_json(self.write("model.json", {"graph_module": {"graph": graph}}))
        self.assertEqual(json.loads(converted.read_text())["nodes"][0]["args"], [read for *_, read in arguments])
        by_hand = self.write("g.json", {"nodes": [call("y", "my.op", 2**64 - 1)]})
        self.assertIn(f"my.op({2**64 - 1})", self.run_fxpart("nodes", by_hand)[0])

    def test_model_names_with_slashes(self):
        entries = entries_of(fixture("tied.default"))
        for model in ("org/net", "models/net", "a/extra/net"):
            renamed = [(re.sub(r"/model(?=[._])", f"/{model}", name), content) for name, content in entries.items()]
            info = self.ask("info", self.write("model.pt2", zipped(renamed)))
            self.assertEqual((info["model"], info["state"]["parameter"]["count"]), (model, 1))

    def test_the_last_of_two_entries_with_one_name_counts(self):
        entries = entries_of(fixture("tied.default"))
        appended = (entry_named(entries, "model.json"), self.export_json(EXAMPLE))
        self.assertIn("conv2d", self.nodes(self.write("model.pt2", zipped([*entries.items(), appended]))))

    def test_a_delegates_payload_is_never_shown(self):
        file = fixture("layer.lowered")
        self.assertIn("processed_bytes", self.export_json(file))
        self.assertEqual(self.nodes(file)["executorch_call_delegate"]["inputs"], ["lowered_module_0", "input_1"])
        for command in ("nodes", "convert", "draw"):
            self.assertNotIn("processed_bytes", self.run_fxpart(command, file)[0])
        info = self.ask("info", file)
        self.assertEqual((info["torch_version"], info["state"]["attribute"]["unknown_sizes"]), (None, 1))

    def test_etrecords(self):
        def record(programs):
            pairs = [("ETRECORD_V0", ""), ("debug_handle_map", "{}")]
            for name, content in programs.items():
                pairs += [(name, content), (f"{name}_state_dict", "weights"), (f"{name}_constants", "")]
            return self.write("record.bin", zipped(pairs))

        edge, name = fixture("classifier.edge"), "edge_dialect_exported_program"
        programs = {"exported_program": self.export_json(EXAMPLE), f"{name}/forward": self.export_json(edge)}
        self.assertEqual(self.nodes(record(programs)), self.nodes(edge))
        self.assertEqual(self.nodes(record(programs), "--model", "exported_program"), self.nodes(EXAMPLE))
        self.assertEqual(self.ask("info", record({name: edge.read_bytes()}))["format"], "etrecord")
        several = record(programs | {f"{name}/encode": self.export_json(edge)})
        self.assertIn(f"exported_program, {name}/forward, {name}/encode", self.refusal("info", several))
        self.assertIn("holds no program", self.refusal("info", record({})))
        self.assertIn(".pte program", self.refusal("info", self.write("model.pte", b"\x20\0\0\0ET12" + bytes(400))))

"""Source partitions, chains and patterns on live graphs of every kind."""

import inspect
import json
import operator
import sys
import warnings
from unittest import mock

import fxpart.fx
import torch
import torch.nn.functional as F
from command import CommandTest
from executorch.exir import to_edge
from executorch.exir.dialects._ops import ops as exir_ops
from fixtures.models import MODELS as SMALL
from fixtures.models import Residual
from fxpart.fx import Snapshot, check_subgraphs_connected, find_sequential_partitions, get_source_partitions
from torch import nn
from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
from torch.fx.passes.utils import source_matcher_utils as upstream
from torchao.quantization.pt2e import graph_utils
from zoo import exported, members, model, names

aten = torch.ops.aten


class LiveTest(CommandTest):
    def setUp(self):
        super().setUp()
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("error", fxpart.GraphWarning)


class Partitions(LiveTest):
    def test_signatures_start_as_upstreams_do(self):
        for theirs in (
            upstream.get_source_partitions,
            upstream.check_subgraphs_connected,
            upstream.SourcePartition,
            graph_utils.find_sequential_partitions,
            CapabilityBasedPartitioner,
        ):
            expected, ours = (
                list(inspect.signature(f).parameters) for f in (theirs, getattr(fxpart.fx, theirs.__name__))
            )
            self.assertEqual(ours[: len(expected)], expected)

    def test_every_kind_of_graph_has_the_same_calls(self):
        graphs = {"trace": torch.fx.symbolic_trace(model("classifier")[0])}
        for strict in (True, False):
            program = exported("classifier", strict)
            edge = to_edge(program).exported_program()
            kinds = {"program": program, "graph": program.graph, "lifted": program.graph_module, "edge": edge}
            kinds |= {"module": program.module(), "core": program.run_decompositions(), "edge graph": edge.graph}
            graphs |= {f"{kind}, strict={strict}": graph for kind, graph in kinds.items()}
        expected = {
            nn.Linear: ["head.0", "head.2"],
            nn.ReLU: ["block.act", "block.act", "head.1"],
            Residual: ["block"],
            F.hardswish: [""],
            operator.add: ["block"],
            "conv2d": ["stem", "block.conv1", "block.conv2"],
        }
        for kind, graph in graphs.items():
            with self.subTest(kind):
                found = get_source_partitions(graph, list(expected))
                self.assertEqual({source: [p.module_path for p in parts] for source, parts in found.items()}, expected)
                live = set(getattr(graph, "graph", graph).nodes)
                for source, partitions in found.items():
                    for partition in partitions:
                        self.assertIs(partition.source, source)
                        self.assertLessEqual(set(partition.nodes), live)
                        self.assertEqual(
                            (len(partition.output_nodes), len(partition.input_nodes)),
                            (1, 2 if source is operator.add else 1),
                        )
                self.assertEqual(len(found[nn.Linear][0].params), 0 if kind == "trace" else 2)
                self.assertEqual(len(find_sequential_partitions(graph, [nn.Conv2d, nn.BatchNorm2d, nn.ReLU])), 1)
                self.assertEqual(len(fxpart.find_matches(graph, "relu(add(a, b))").matches), 1)

    def test_nodes_are_the_calls_and_params_the_state_that_they_read(self):
        program = exported("classifier", strict=True)
        for graph, op in ((program, "placeholder"), (program.graph, "placeholder"), (program.module(), "get_attr")):
            (norm,) = get_source_partitions(graph, [nn.BatchNorm2d])[nn.BatchNorm2d]
            self.assertEqual((names(norm.nodes), names(norm.input_nodes)), (["batch_norm"], ["conv2d_1"]))
            self.assertEqual(norm.params, list(norm.nodes[0].args[1:5]))
            self.assertEqual({node.op for node in norm.params}, {op})
        (theirs,) = upstream.get_source_partitions(program.graph, [nn.BatchNorm2d])[nn.BatchNorm2d]
        self.assertEqual((theirs.params, theirs.nodes[0].op), ([], "placeholder"))

    def test_a_signature_tells_an_input_from_state_whatever_its_name(self):
        class Masked(nn.Module):
            def forward(self, b_mask, x, p_drop):
                return torch.where(b_mask, x, p_drop)

        program = torch.export.export(Masked(), (torch.ones(2) > 0, torch.ones(2), torch.zeros(2)))
        for graph, inputs in ((program, 3), (program.module(), 3), (program.graph, 2)):
            self.assertEqual(len(get_source_partitions(graph, [torch.where])[torch.where][0].input_nodes), inputs)

    def test_input_nodes_come_in_argument_order_from_lists_and_keywords_too(self):
        def function(a, b, c):
            return torch.cat([c, a, c]), torch.add(b, other=a), a[: b.size(0)]

        found = get_source_partitions(torch.fx.symbolic_trace(function), [torch.cat, torch.add, operator.getitem])
        self.assertEqual([names(p.input_nodes) for (p,) in found.values()], [["c", "a"], ["b", "a"], ["a", "size"]])

    def test_each_call_is_under_one_key(self):
        wanted = [aten.relu.default, "relu", F.relu, torch.relu, torch.Tensor.relu, nn.ReLU]
        for graph in (exported("spellings"), exported("spellings", strict=True)):
            found = get_source_partitions(graph, wanted)
            self.assertCountEqual(sum(map(members, found.values()), []), [["relu"], ["relu_1"], ["relu_2"], ["relu_3"]])
            self.assertEqual(members(found[nn.ReLU]), [["relu"]])
            self.assertEqual(found["relu"] + found[aten.relu.default], [])

    def test_operators_as_overloads_packets_and_edge_operators(self):
        edge = to_edge(exported("classifier")).exported_program()
        for graph in (exported("classifier"), edge):
            for source in (aten.relu, aten.relu.default, exir_ops.edge.aten.relu.default, "aten.relu"):
                self.assertEqual(len(get_source_partitions(graph, [source])[source]), 3)
        cond = torch.ops.higher_order.cond
        self.assertEqual(get_source_partitions(exported("branching"), [cond])[cond][0].nodes[0].target, cond)

    def test_a_subclass_or_a_namesake_is_another_class(self):
        class Linear(nn.Linear):
            pass

        module = nn.Sequential(Linear(2, 2), nn.Linear(2, 2))
        for strict in (True, False):
            found = get_source_partitions(
                torch.export.export(module, (torch.ones(2),), strict=strict), [Linear, nn.Linear]
            )
            self.assertEqual([members(parts) for parts in found.values()], [[["linear"]], [["linear_1"]]])

    def test_a_traced_layer_goes_by_its_class_and_not_by_its_name(self):
        module = nn.Sequential()
        module.relu, module.act = nn.Tanh(), nn.ReLU()
        self.assertEqual(members(fxpart.find_matches(torch.fx.symbolic_trace(module), "relu(x)").matches), [["act"]])

    def test_nested_graphs_give_their_own_nodes(self):
        program = exported("branching", strict=True)
        for graph in (program, program.graph, program.module()):
            frozen, yes = sorted(get_source_partitions(graph, [nn.Linear])[nn.Linear], key=lambda p: p.module_path)
            self.assertEqual((frozen.module_path, yes.module_path, len(yes.params)), ("0.frozen", "0.yes", 2))
        self.assertIs(
            get_source_partitions(program, [aten.cos])[aten.cos][0].nodes[0].graph,
            program.graph_module.false_graph_0.graph,
        )
        self.assertWarnsRegex(
            fxpart.GraphWarning, "no module", get_source_partitions, exported("branching"), [nn.Linear]
        )

    def test_filters_get_real_nodes(self):
        module = exported("classifier").module()
        for filter_fn in (
            lambda node: node.meta["val"].dim() == 2,
            fxpart.ModuleSelection(excluded_classes=[Residual]),
        ):
            self.assertEqual(members(get_source_partitions(module.graph, [nn.ReLU], filter_fn)[nn.ReLU]), [["relu_2"]])

    def test_connection_is_one_way_and_takes_upstreams_partitions(self):
        graph = exported("classifier").graph
        linear = upstream.get_source_partitions(graph, [nn.Linear])[nn.Linear][0]
        relu = get_source_partitions(graph, [nn.ReLU])[nn.ReLU][2]
        self.assertTrue(check_subgraphs_connected(linear, relu) and upstream.check_subgraphs_connected(linear, relu))
        self.assertFalse(check_subgraphs_connected(relu, linear))
        self.assertTrue(check_subgraphs_connected(linear, fxpart.fx.SourcePartition(relu.nodes, nn.ReLU)))


class Chains(LiveTest):
    def test_a_layer_stands_for_its_function_too(self):
        program = exported("spellings")
        chains = find_sequential_partitions(program, [nn.ReLU, nn.ReLU])
        self.assertEqual([members(chain) for chain in chains][0], [["relu"], ["relu_1"]])
        self.assertEqual(([p.source for p in chains[0]], len(chains)), ([nn.ReLU, F.relu], 3))
        self.assertEqual(find_sequential_partitions(program, [nn.ReLU, nn.ReLU], False), [])

    def test_equivalents_are_torchaos_with_or_without_it(self):
        with mock.patch.dict(sys.modules, {graph_utils.__name__: None}):
            self.assertCountEqual(map(set, fxpart.fx._equivalents()), graph_utils.get_equivalent_types())
        self.addCleanup(graph_utils.update_equivalent_types_dict, graph_utils.get_equivalent_types())
        graph_utils.update_equivalent_types_dict([{nn.Hardswish, F.hardswish}])
        self.assertEqual(len(find_sequential_partitions(exported("classifier"), [nn.Conv2d, nn.Hardswish])), 1)

    def test_resnet_has_the_chains_that_torchao_finds_in_a_strict_export(self):
        types = [nn.Conv2d, nn.BatchNorm2d, operator.add, nn.ReLU]
        expected = graph_utils.find_sequential_partitions(exported("resnet18", strict=True).module(), types)
        for strict in (True, False):
            chains = find_sequential_partitions(exported("resnet18", strict).module(), types)
            self.assertEqual(len(chains), 11)
            self.assertCountEqual(
                *([[names(p.output_nodes) for p in c] for c in found] for found in (chains, expected))
            )


class Conversion(LiveTest):
    def test_plain_functions_see_every_change_and_a_snapshot_sees_none(self):
        module = exported("classifier").module()
        snapshot = Snapshot(module)
        relu = snapshot["relu_2"]
        relu.target = aten.gelu.default
        with module.graph.inserting_after(relu):
            added = module.graph.call_function(aten.gelu.default, (relu,))
        self.assertEqual([p.nodes for p in get_source_partitions(module, [aten.gelu])[aten.gelu]], [[relu], [added]])
        self.assertEqual(get_source_partitions(snapshot, [aten.gelu]), {})
        self.assertRaisesRegex(fxpart.QueryError, "added after", fxpart.ancestors, snapshot, [added])
        self.assertRaisesRegex(fxpart.QueryError, "another graph", fxpart.ancestors, exported("classifier"), [relu])

    def test_a_live_graph_is_the_graph_of_its_file(self):
        module, inputs = SMALL["dynamic"]()
        programs = [
            exported(name, strict)
            for name in ("classifier", "spellings", "named", "branching", "llama")
            for strict in (True, False)
        ]
        programs += [
            exported("mutating").run_decompositions(),
            torch.export.export(module, inputs, dynamic_shapes=({0: torch.export.Dim("n")},)),
        ]
        for program in programs:
            torch.export.save(program, self.folder / "model.pt2")
            fxpart.fx.save(program, self.folder / "live.json")
            stored, live = fxpart.load(self.folder / "model.pt2"), fxpart.load(self.folder / "live.json")
            with warnings.catch_warnings(action="ignore"):
                self.assertEqual(fxpart.diff(stored, live).changes, [])
            self.assertEqual(fxpart.list_sources(program), fxpart.list_sources(stored))
            self.assertEqual(fxpart.effects(live).contradictions, fxpart.effects(stored).contradictions)
            for node in stored:
                # A file stores no metadata for a getitem.
                if node.value.kind == "tensor" and node.target != "operator.getitem":
                    twin = live[node.qualified_name]
                    self.assertEqual(
                        (twin.value, twin.state, twin.module_path), (node.value, node.state, node.module_path)
                    )

    def test_the_command_reads_a_saved_trace(self):
        fxpart.fx.save(torch.fx.symbolic_trace(model("classifier")[0]), self.folder / "graph.json")
        found = self.ask("partitions", self.folder / "graph.json", "-s", "nn.Linear", "-s", "flatten")["partitions"]
        self.assertEqual([partition["nodes"] for partition in found], [["head_0"], ["head_2"], ["flatten"]])

    def test_odd_arguments_and_metadata(self):
        graph = torch.fx.Graph()
        x = graph.placeholder("x")
        call = graph.call_function(print, (2**70, 1j, torch.int8, ..., slice(1, 2), {1: x}, torch.ones(1), "\udcff"))
        call.meta |= {"stack_trace": "\udcff", "custom": {"tag": torch.int8}, "source_fn_stack": None}
        fxpart.fx.save(graph, self.folder / "graph.json")
        saved = fxpart.load(self.folder / "graph.json")[call.name]
        literals = [str(2**70), "1j", "torch.int8", "Ellipsis", "slice(1, 2, None)"]
        self.assertEqual(saved.args[:5], tuple(map(fxpart.Literal, literals)))
        self.assertEqual(saved.args[5:], ({"1": saved.graph["x"]}, fxpart.Literal("<Tensor>"), "\\udcff"))
        self.assertEqual(json.loads(saved.meta["custom"]), {"tag": "torch.int8"})

    def test_a_graph_that_a_pass_has_left_out_of_order(self):
        graph = torch.fx.symbolic_trace(lambda x: x.sin().cos()).graph
        x, sin, cos, _ = graph.nodes
        sin.prepend(cos)
        self.assertEqual(fxpart.ancestors(graph, [cos]), [x, sin])

    def test_a_broken_graph_is_refused_with_the_node(self):
        def refusal(damage):
            graph = torch.fx.symbolic_trace(lambda x: x.sin().cos()).graph
            damage(*list(graph.nodes)[1:3])
            with self.assertRaises(fxpart.InputError) as caught:
                get_source_partitions(graph, ["sin"])
            return str(caught.exception)

        self.assertRegex(refusal(lambda sin, cos: sin.update_arg(0, cos)), "node 'sin'.*cycle")
        stranger = torch.fx.Graph().placeholder("x")
        self.assertRegex(refusal(lambda sin, cos: cos.update_arg(0, stranger)), "node 'cos'.*another graph")
        self.assertRegex(refusal(lambda sin, cos: sin.meta.update(torch_fn="sin")), "node 'sin'.*torch_fn")
        self.assertRegex(refusal(lambda sin, cos: sin.meta.update(nn_module_stack=[1])), "node 'sin'.*nn_module_stack")
        self.assertRaisesRegex(TypeError, "not Linear", get_source_partitions, nn.Linear(1, 1), [nn.Linear])
        self.assertRaisesRegex(
            TypeError, "instance of ReLU", get_source_partitions, exported("classifier"), [nn.ReLU()]
        )

    def test_converting_adds_no_guard_and_leaks_no_reference(self):
        module, inputs = SMALL["dynamic"]()
        program = torch.export.export(module, inputs, dynamic_shapes=({0: torch.export.Dim("n")},))
        node = list(program.graph.nodes)[-2]
        environment = node.meta["val"].fake_mode.shape_env
        watched = node, node.meta, node.meta["val"], node.target, node.args

        def counts():
            return len(environment.guards), [sys.getrefcount(item) for item in watched]

        before = counts()
        for _ in range(3):
            get_source_partitions(Snapshot(program), [nn.Linear], lambda node: True)
        self.assertEqual(counts(), before)

    def test_presets_sites_and_the_viewer(self):
        program = exported("decoder")
        report = fxpart.plan_quantization(program, "transformer")
        self.assertEqual(
            {m.pattern for m in report.matches}, {"attention", "gated_mlp", "rms_norm", "rotary_embedding", "linear"}
        )
        self.assertIsInstance(report.matches[0].weights[0].state, torch.fx.Node)
        (site,) = fxpart.find_sites(program, get_source_partitions(program, [F.silu])[F.silu]).sites
        self.assertEqual((len(site.nodes), site.code), (2, "return self.down(self.up(x) * F.silu(self.gate(x)))"))
        page = fxpart.view(program, sources=[nn.Linear], preset="transformer")
        self.assertTrue("gated_mlp" in page.html)

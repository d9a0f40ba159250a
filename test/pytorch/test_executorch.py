"""Programs that `SupportPartitioner` lowers give eager's numbers, call after call."""

import copy
import logging
import operator
import unittest
import warnings

import fxpart
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, to_edge, to_edge_transform_and_lower
from executorch.exir.backend.backend_details import BackendDetails, PreprocessResult
from executorch.exir.backend.compile_spec_schema import CompileSpec
from executorch.exir.lowered_backend_module import LoweredBackendModule
from fxpart.executorch import SupportPartitioner
from fxpart.quantizer import PresetQuantizer
from torch import nn
from torch._higher_order_ops.map import map as map_rows
from torch.utils._pytree import tree_leaves
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e


class Npu(BackendDetails):
    """It has no runtime, so its partitions run in PyTorch, as the backend received them."""

    @staticmethod
    def preprocess(edge_program, compile_specs):
        return PreprocessResult(processed_bytes=b"npu")


class Dsp(BackendDetails):
    @staticmethod
    def preprocess(edge_program, compile_specs):
        return PreprocessResult(processed_bytes=b"dsp")


class Net(nn.Module):
    def __init__(self, body, **members):
        super().__init__()
        self.body = body
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, *inputs):
        return self.body(self, *inputs)


def cached():
    def body(s, x, position):
        s.cache.index_put_((position,), s.key(x))
        total = s.cache.sum(0, keepdim=True)
        y = torch.cond(x.sum() > 0, lambda t: s.up(t).relu(), lambda t: t.cos().neg(), (total,))
        return s.out(y.erf())

    layers = {name: nn.Linear(4, 4) for name in ("key", "up", "out")}
    return Net(body, cache=nn.Buffer(torch.zeros(3, 4)), **layers)


def steps():
    return [((torch.rand(1, 4) + 0.1) * (-1) ** i, torch.tensor([i % 3])) for i in range(5)]


def lower(model, inputs, partitioners, **options):
    program = torch.export.export(copy.deepcopy(model).eval().requires_grad_(False), inputs, **options)
    return to_edge_transform_and_lower(
        program, partitioner=partitioners if isinstance(partitioners, list) else [partitioners]
    )


def delegates(edge):
    modules = edge.exported_program().graph_module.modules()
    return [module for module in modules if isinstance(module, LoweredBackendModule)]


def operators(module):
    """In nested graphs too, but not in delegates."""
    found = []
    for node in module.graph.nodes:
        if node.op == "get_attr" and isinstance(nested := getattr(module, node.target), torch.fx.GraphModule):
            found += operators(nested)
        elif node.op == "call_function" and node.target is not operator.getitem:
            found.append(node.target.__name__.removeprefix("aten.").partition(".")[0])
    return sorted(found)


def held(delegate):
    return operators(delegate.original_module.graph_module)


def on_host(edge):
    return [name for name in operators(edge.exported_program().graph_module) if name != "executorch_call_delegate"]


def reasons(partitioner):
    return {fallback.node.name: fallback.reason for fallback in partitioner.reports[-1].fallbacks}


class Lowering(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        warnings.filterwarnings("error", ".*kept from decomposition", fxpart.GraphWarning)
        logging.disable(logging.WARNING)
        self.addCleanup(logging.disable, logging.NOTSET)

    def check(self, run, model, calls):
        eager = copy.deepcopy(model).eval()
        for inputs in calls:
            got, expected = (tree_leaves(module(*copy.deepcopy(inputs))) for module in (run, eager))
            torch.testing.assert_close(got, expected)

    @torch.no_grad()
    def lowered(self, model, calls, partitioner, **options):
        """Also runs the lowered program."""
        edge = lower(model, calls[0], partitioner, **options)
        self.check(copy.deepcopy(edge.exported_program()).module(), model, calls)
        return edge

    def test_a_cache_and_a_cond_in_one_delegate(self):
        partitioner = SupportPartitioner("Npu", {"supported": ["core_aten", "aten.linear"], "unsupported": "erf"})
        edge = self.lowered(cached(), steps(), partitioner)
        self.assertEqual(on_host(edge), ["erf"])
        self.assertEqual(reasons(partitioner), {"aten_erf_default": "Npu: aten.erf.default is unsupported"})
        first, second = delegates(edge)
        self.assertEqual(
            held(first), ["cond", "cos", "gt", "index_put", "linear", "linear", "neg", "relu", "sum", "sum"]
        )
        self.assertEqual(list(first.original_module.graph_signature.buffers_to_mutate.values()), ["cache"])
        self.assertEqual(list(second.original_module.state_dict), ["out.weight", "out.bias"])
        self.assertEqual(edge.exported_program().state_dict, {})
        self.assertIn(b"Npu", edge.to_executorch().buffer)

    def test_a_cond_on_the_host_has_delegates_in_its_branches(self):
        partitioner = SupportPartitioner("Npu", {"unsupported": "cos"}, owns_mutable_buffers=False)
        edge = self.lowered(cached(), steps(), partitioner)
        self.assertEqual(on_host(edge), ["cond", "cos"])
        self.assertEqual(len(delegates(edge)), 4)
        self.assertIn(":aten_cos_default, which falls back", reasons(partitioner)["cond"])
        self.assertEqual(list(edge.exported_program().graph_signature.buffers_to_mutate.values()), ["cache"])
        self.assertIn(b"Npu", edge.to_executorch().buffer)

    def test_xnnpack_from_a_support_file_in_the_runtime(self):
        try:
            from executorch.runtime import Runtime
        except ImportError as error:
            self.skipTest(f"ExecuTorch's runtime needs the package nvidia-cuda-runtime: {error}")
        model, calls = cached(), steps()
        edge = lower(model, calls[0], SupportPartitioner("XnnpackBackend", {"supported": ["aten.linear", "aten.relu"]}))
        self.assertCountEqual(map(held, delegates(edge)), [["linear"], ["linear", "relu"], ["linear"]])
        program = Runtime.get().load_program(edge.to_executorch().buffer)
        method = program.load_method("forward")
        self.check(lambda *inputs: method.execute(inputs), model, calls)

    def test_only_the_calls_that_are_delegated_escape_decomposition(self):
        model = nn.Sequential(nn.Linear(4, 4), nn.SiLU(), nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))
        support = {"supported": ["aten.linear", "silu"], "unsupported": {"module": "0"}, "min_size": 2}
        edge = self.lowered(model, [(torch.randn(2, 4),)], SupportPartitioner("Npu", support))
        self.assertEqual([held(delegate) for delegate in delegates(edge)], [["linear", "silu"]])
        self.assertEqual(on_host(edge), ["addmm", "addmm", "permute_copy", "permute_copy", "tanh"])

    def test_two_backends_each_keep_their_operators(self):
        model = nn.Sequential(nn.Linear(4, 4), nn.Hardswish(), nn.Linear(4, 4), nn.Tanh())
        npu = SupportPartitioner("Npu", {"supported": "aten.linear"}, [CompileSpec("cores", b"2")])
        both = npu.then(SupportPartitioner("Dsp", {"supported": ["aten.linear", "aten.hardswish"]}))
        edge = self.lowered(model, [(torch.randn(2, 4),)], both)
        self.assertCountEqual(
            [(delegate.backend_id, len(delegate.compile_specs), *held(delegate)) for delegate in delegates(edge)],
            [("Npu", 1, "linear"), ("Dsp", 0, "hardswish"), ("Npu", 1, "linear")],
        )
        self.assertRegex(reasons(both)["aten_tanh_default"], "^Npu: .*; Dsp: .* not listed")
        self.assertEqual(npu.reports, [])

    def test_what_an_earlier_partitioner_took_is_left_alone(self):
        first = SupportPartitioner("Npu", {"supported": ["aten.relu", "aten.addmm", "aten.permute"]})
        second = SupportPartitioner("Dsp", {})
        edge = self.lowered(cached(), steps(), [first, second])
        self.assertEqual(on_host(edge), ["cond"])
        self.assertIn("Dsp: it is delegated already", reasons(second).values())

    def test_shared_tied_and_returned_constants(self):
        def body(s, x):
            y = s.b((s.a(x) * s.scale).erf()) * s.scale + torch.tensor([1.0, 2, 3, 4])
            return (y + s.kept).erf() + s.scale.erf(), s.kept

        a, b = nn.Linear(4, 4), nn.Linear(4, 4)
        b.weight = a.weight
        model = Net(body, a=a, b=b, scale=torch.rand(4), kept=nn.Buffer(torch.rand(4), persistent=False))
        edge = self.lowered(model, [(torch.randn(2, 4),)], SupportPartitioner("Npu", {"unsupported": "erf"}))
        self.assertEqual(on_host(edge), ["erf"] * 3)
        self.assertEqual(edge.exported_program().state_dict, {})

    def test_state_that_the_host_or_two_delegates_use_stays_outside(self):
        def body(s, x):
            s.count.add_(x)
            s.both.copy_((s.both + x).erf() + s.both)
            x.mul_(2)
            return s.count.erf() * s.both + s.weight.add_(1)

        buffers = {name: nn.Buffer(torch.zeros(4)) for name in ("count", "both")}
        model = Net(body, weight=nn.Parameter(torch.zeros(4), requires_grad=False), **buffers)
        calls = [(torch.rand(4),) for _ in range(3)]
        edge = self.lowered(model, calls, SupportPartitioner("Npu", {"unsupported": "erf"}))
        self.assertCountEqual(edge.exported_program().state_dict, ["count", "both", "weight"])

    def test_a_nested_cond_and_a_map(self):
        def body(s, x):
            def inner(row):
                return torch.cond(row.sum() > 1, lambda t: s.fc(t), lambda t: t.clone(), (row,))

            return torch.cond(x.sum() > 0, lambda t: map_rows(inner, t), lambda t: t.erf(), (x,))

        model, calls = Net(body, fc=nn.Linear(4, 4)).requires_grad_(False), [(torch.eye(4) * k,) for k in (2, 0.5, -1)]
        support = {"supported": ["core_aten", "aten.linear"], "must_compute": True}
        edge = self.lowered(model, calls, SupportPartitioner("Npu", support))
        self.assertEqual((on_host(edge), held(*delegates(edge)).count("linear")), ([], 1))
        edge = self.lowered(model, calls, SupportPartitioner("Npu", support | {"unsupported": "higher_order.cond"}))
        self.assertEqual(on_host(edge), ["cond", "cond", "dim_order_ops", "map_impl"])

    def test_nothing_in_a_while_loop_on_the_host_counts_as_delegated(self):
        def body(_, x):
            start = (torch.zeros((), dtype=torch.int64), x.sin())
            return torch.while_loop(lambda i, t: i < 3, lambda i, t: (i + 1, t.erf() * 2), start)[1]

        partitioner = SupportPartitioner("Npu", {"unsupported": "erf"})
        edge = self.lowered(Net(body), [(torch.randn(4),)], partitioner)
        self.assertEqual(len(partitioner.reports[0].partitions), len(delegates(edge)))
        self.assertIn("nothing inside while_loop", reasons(partitioner)["aten_mul_tensor"])

    def test_dynamic_sizes_stay_off_the_boundaries(self):
        model = Net(lambda _, x: x.sin().view(x.shape[0] * 2, 2).cos().erf().view(x.shape[0], 4).tanh())
        calls = [(torch.randn(rows, 4),) for rows in (3, 5)]
        partitioner = SupportPartitioner("Npu", {"unsupported": "erf", "tensor_boundaries": True})
        edge = self.lowered(model, calls, partitioner, dynamic_shapes=(({0: torch.export.Dim("n", min=2, max=8)},),))
        self.assertEqual([held(delegate) for delegate in delegates(edge)], [["sin"], ["cos"], ["tanh"]])
        self.assertIn("is no tensor", reasons(partitioner)["aten_view_copy_default"])

    def test_an_assertion_goes_only_to_a_backend_that_names_it(self):
        def body(_, x):
            torch._assert_async(x.sum() > 0, "positive")
            return x.sin()

        for more, expected in (([], ["_assert_async"]), (["aten._assert_async"], [])):
            edge = self.lowered(
                Net(body), [(torch.ones(2),)], SupportPartitioner("Npu", {"supported": ["core_aten", *more]})
            )
            self.assertEqual(on_host(edge), expected)

    def test_a_quantized_model(self):
        x = torch.randn(2, 4)
        model = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.Tanh())
        prepared = prepare_pt2e(torch.export.export(model, (x,)).module(), PresetQuantizer("xnnpack"))
        prepared(x)
        program = torch.export.export(convert_pt2e(prepared), (x,))
        listed = ["aten.linear", "quantize_per_tensor", "dequantize_per_tensor"]
        support = {"supported": listed, "unsupported": {"module": "2"}, "must_compute": True}
        partitioner = SupportPartitioner("Npu", support | {"keep_together": {"qdq": True}})
        edge = to_edge_transform_and_lower(program, partitioner=[partitioner])
        (delegate,) = delegates(edge)
        self.assertIn("linear", held(delegate))
        self.assertEqual([tensor.dtype for tensor in delegate.original_module.state_dict.values()].count(torch.int8), 1)
        self.assertIn("addmm", on_host(edge))
        torch.testing.assert_close(edge.exported_program().module()(x), program.module()(x))

    def test_a_kept_operator_that_falls_back_after_all_is_warned_of(self):
        program = torch.export.export(nn.Sequential(nn.Linear(4, 4), nn.SiLU()), (torch.ones(1, 4),))
        partitioner = SupportPartitioner("Dsp", {"supported": ["aten.linear", "aten.silu"], "min_size": 2})
        kept, _ = partitioner.ops_to_not_decompose(program)
        self.assertEqual(kept, [torch.ops.aten.linear.default, torch.ops.aten.silu.default])
        edge = to_edge(program, compile_config=EdgeCompileConfig(preserve_ops=kept[:1]))
        self.assertRaisesRegex(fxpart.GraphWarning, "kernel for aten.linear", edge.to_backend, partitioner)

    def test_mistakes_are_found_when_the_partitioner_is_made(self):
        self.assertRaisesRegex(fxpart.InputError, "suported", SupportPartitioner, "Npu", {"suported": []})
        self.assertRaisesRegex(fxpart.InputError, "absent.json", SupportPartitioner, "Npu", "absent.json")
        self.assertRaisesRegex(TypeError, "name of the backend's class", SupportPartitioner, Npu, {})
        self.assertRaisesRegex(TypeError, "file or a dictionary", SupportPartitioner, "Npu", ["aten.relu"])
        self.assertRaisesRegex(TypeError, "not XnnpackP", SupportPartitioner("Npu", {}).then, XnnpackPartitioner())

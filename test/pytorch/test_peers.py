"""fxpart's answers beside those of PyTorch, and of ExecuTorch's quantizer."""

import torch
import torch.nn.functional as F
from command import EXAMPLE, CommandTest, fixture
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer as xnnpack
from torch import nn
from torch.fx.passes.utils.source_matcher_utils import get_source_partitions


class QuantizerCorners(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b, self.c = nn.Conv2d(2, 2, 1), nn.Conv2d(2, 2, 1), nn.Conv2d(2, 2, 3, padding="same")
        self.up, self.grouped = nn.ConvTranspose2d(2, 2, 1), nn.ConvTranspose2d(2, 2, 1, groups=2)
        self.norms = nn.ModuleList(nn.BatchNorm2d(2) for _ in range(3))
        self.volume, self.fc = nn.Conv3d(1, 1, 1), nn.Linear(4, 4)

    def forward(self, x):
        x = self.a(self.a(x).tanh()).tanh()
        read_twice = self.norms[0](self.b(x))
        x = F.relu(read_twice * F.relu(read_twice))
        x = self.norms[1](self.c(x)).tanh()
        x = self.grouped(self.norms[2](self.up(x)).relu_()).tanh()
        x = self.volume(x.unsqueeze(0)).squeeze(0)
        x = F.relu(self.fc(F.relu(self.fc(x))))
        joined = F.max_pool2d(torch.cat([x, x + 1]), 1).transpose(0, 1)
        return joined.erf() + -1e30, F.adaptive_avg_pool2d(joined, 1), x.argmax(1) * 2


class Peers(CommandTest):
    def test_nodes_are_those_that_pytorch_loads(self):
        for file in (EXAMPLE, *map(fixture, ("decoder.core", "branching.strict", "mutating.core", "dynamic.core"))):
            expected = [
                (path, node.name, node.op, [n.name for n in node.all_input_nodes])
                for path, module in torch.export.load(file).graph_module.named_modules()
                for node in module.graph.nodes
            ]
            found = [(n["graph"], n["name"], n["op"], n["inputs"]) for n in self.ask("nodes", file)["nodes"]]
            self.assertEqual(found, expected)

    def test_compat_2_14_is_pytorchs_answer(self):
        sources = {"nn.Linear": nn.Linear, "nn.ReLU": nn.ReLU, "torch.cat": torch.cat, "add": "add", "max": "max"}
        options = [word for name in sources for word in ("-s", name)]
        for file in (EXAMPLE, *map(fixture, ("classifier.strict", "spellings.strict", "spellings.core"))):
            theirs = get_source_partitions(torch.export.load(file).graph, list(sources.values()))
            expected = [
                (name, *({n.name for n in part} for part in (p.nodes, p.input_nodes, p.output_nodes, p.params)))
                for name, source in sources.items()
                for p in theirs.get(source, [])
            ]
            ours = self.ask("partitions", file, "--compat", "2.14", *options)["partitions"]
            found = [(p["source"], *(set(p[key]) for key in ("nodes", "inputs", "outputs", "params"))) for p in ours]
            self.assertEqual(found, expected)

    def test_xnnpack_annotates_what_executorch_does(self):
        program = torch.export.export(QuantizerCorners().eval(), (torch.randn(1, 2, 4, 4),), strict=True)
        torch.export.save(program, self.folder / "model.pt2")
        quantizer = xnnpack.XNNPACKQuantizer().set_global(xnnpack.get_symmetric_quantization_config())
        annotated = quantizer.annotate(quantizer.transform_for_annotation(program.module()))
        annotations = {
            n.name: n.meta.get("quantization_annotation") for n in annotated.graph.nodes if n.op == "call_function"
        }
        report = self.ask("quant", self.folder / "model.pt2", "--preset", "xnnpack")
        passed_through = {entry["node"] for entry in report["passed_through"]}

        # ExecuTorch marks only the ends of a fused pattern, so each end is compared by what it is given.
        reads = {name for name, mark in annotations.items() if mark and mark.input_qspec_map}
        returns = {name for name, mark in annotations.items() if mark and mark.output_qspec}
        self.assertEqual({match["nodes"][0] for match in report["matches"]} | passed_through, reads)
        self.assertEqual({match["nodes"][-1] for match in report["matches"]} | passed_through, returns)
        self.assertGreater(len(report["unquantized"]), 8)

    def test_a_split_run_in_its_order_gives_the_same_numbers(self):
        program, x = torch.export.load(fixture("mutating.default")), -torch.arange(4.0).reshape(2, 2) * 9
        by_name = {node.name: node for node in program.graph.nodes}

        def run(order):
            interpreter = torch.fx.Interpreter(program.graph_module)
            state = [
                program.state_dict[spec.target].detach().clone() for spec in program.graph_signature.input_specs[:-1]
            ]
            interpreter.env = dict(zip(program.graph.nodes, [*state, x], strict=False))
            for name in order:
                interpreter.env[by_name[name]] = interpreter.run_node(by_name[name])
            return interpreter.env[by_name["tanh"]]

        split = self.ask("split", fixture("mutating.default"), "--unsupported", "aten.relu_")
        steps = split["schedules"][0]["order"]
        order = [
            n
            for s in steps
            for n in (split["partitions"][s["partition"]]["nodes"] if "partition" in s else [s["node"]])
        ]
        expected = program.module()(x)
        self.assertTrue(torch.equal(run(order), expected))
        self.assertFalse(torch.equal(run(sorted(order, key=lambda name: name == "relu_")), expected))

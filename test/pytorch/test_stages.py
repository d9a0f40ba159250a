"""Emitted stages give the whole model's results, in one process and in several."""

import json
import os
import random
import socket
import subprocess
import sys

import fxpart
import torch
import transformers
import zoo
from command import ROOT
from test_costs import CostTest, Function
from test_programs import cloned


class Plans(CostTest):
    def test_a_chain_gives_the_programs_results(self):
        draw = random.Random(0)
        for name in ("mutating", "branching", "decoder", "classifier"):
            module, inputs = zoo.model(name)
            torch.export.save(zoo.exported(name), file := self.folder / f"{name}.pt2")
            program = fxpart.load_program(file)
            times = {node: draw.random() for node in program.graph.nodes if node.op == "call_function"}
            program.save_plan(fxpart.stages(program, 3, times=times), self.folder / name, chain=True)
            plan = json.loads((self.folder / name / "plan.json").read_text())
            with self.subTest(name):
                self.assertGreater(len(plan["steps"]), 1)
                given = [plan["inputs"], *(step["outputs"] for step in plan["steps"])]
                self.assertEqual(given, [*(step["inputs"] for step in plan["steps"]), plan["outputs"]])
                whole, chained = torch.export.load(file).module(), fxpart.load_plan(self.folder / name)
                for _ in range(2):
                    torch.testing.assert_close(chained(*cloned(inputs)), whole(*cloned(inputs)), atol=0, rtol=0)


class Blocks(CostTest):
    def test_a_forward_under_no_grad_says_why_it_cannot_be_cut(self):
        layers = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Linear(4, 4))
        model = Function(torch.no_grad()(lambda x: layers(x)))
        model.layers = layers
        program = torch.export.export(model, (torch.randn(1, 4),))
        self.assertIn("run_decompositions", " ".join(fxpart.stages(program, 2).notes))
        with self.assertRaisesRegex(fxpart.QueryError, "which cannot be cut"):
            fxpart.stages(program, 2, at_modules=["layers.1"])
        self.assertEqual(len(fxpart.stages(program.run_decompositions(), 2).stages), 2)


class Pipelining(CostTest):
    @classmethod
    def setUpClass(cls):
        torch.manual_seed(0)
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2, "num_key_value_heads": 1}
        config = transformers.LlamaConfig(num_hidden_layers=4, vocab_size=32, use_cache=False, **sizes)
        llama = transformers.LlamaForCausalLM(config).eval()
        cls.model = Function(lambda tokens: llama(tokens).logits)
        cls.model.llama = llama
        cls.tokens = torch.randint(32, (2, 6))
        cls.program = torch.export.export(cls.model, (cls.tokens[:1],))

    def test_two_processes_give_the_whole_models_results(self):
        torch.export.save(self.program, file := self.folder / "llama.pt2")
        self.run_fxpart("stages", file, "-k", 2, "--emit", self.folder / "stages", "--chain")
        torch.save((self.tokens,), self.folder / "inputs.pt")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo"}
        command = [sys.executable, ROOT / "examples" / "run_pipeline.py", "stages", "inputs.pt", "results.pt"]
        ranks = [
            subprocess.Popen(
                command,
                cwd=self.folder,
                env=os.environ | group | {"RANK": str(rank)},
                stderr=subprocess.PIPE,
                text=True,
            )
            for rank in range(2)
        ]
        for process in ranks:
            self.addCleanup(process.kill)
        for process in ranks:
            errors = process.communicate(timeout=300)[1]
            self.assertEqual(process.returncode, 0, errors)
        with torch.no_grad():
            want = torch.cat([self.model(row[None]) for row in self.tokens])
        torch.testing.assert_close(torch.load(self.folder / "results.pt"), (want,), atol=0, rtol=0)

    def test_pytorch_cuts_at_the_split_points_as_fxpart_does(self):
        from torch.distributed.pipelining import SplitPoint, pipeline

        cut = fxpart.stages(self.program, 2, at_modules=["llama.model.layers.*"])
        self.assertEqual(cut.split_points, ["llama.model.layers.2"])
        pipe = pipeline(
            self.model, (self.tokens[:1],), split_spec=dict.fromkeys(cut.split_points, SplitPoint.BEGINNING)
        )
        for index, stage in enumerate(cut.stages):
            held = {name for name, _ in pipe.get_stage_module(index).named_parameters()}
            state = self.program.graph_signature.inputs_to_parameters
            self.assertEqual({state[node.name] for node in stage.params if node.name in state}, held)

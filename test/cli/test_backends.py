"""Splits among several backends, and the options that keep a partition worth its boundary."""

from command import EXAMPLE, ROOT, CommandTest, fixture

NPU = ROOT / "examples" / "npu_support.json"


class Backends(CommandTest):
    def test_backends_come_in_order_of_priority(self):
        dsp = self.write("dsp.json", {"supported": ["hardswish", "conv2d", "softmax"]})
        arguments = ["split", EXAMPLE, "--backend", f"npu={NPU}", "--backend", f"dsp={dsp}"]
        split = self.ask(*arguments)
        self.assertEqual((split["backends"], split["backend_of"]), (["npu", "dsp"], ["npu", "dsp", "npu", "npu"]))
        self.assertEqual(split["partitions"][1]["nodes"], ["hardswish"])
        self.assertRegex(split["fallbacks"][-1]["reason"], "^npu: the logits need full precision; dsp: ")
        self.assertTrue(self.ask("validate", EXAMPLE, "--partitions", self.write("split.json", split))["valid"])
        self.assertIn("warning: dsp: in the supported list, softmax", self.run_fxpart(*arguments)[1])
        self.assertEqual(self.ask(*arguments, "--min-size", 2)["backend_of"], ["dsp", "npu", "npu"])

    def test_mistakes(self):
        for arguments, cause in (
            (["--backend", NPU], "should be NAME=FILE"),
            (["--backend", "npu="], "should be NAME=FILE"),
            (["--backend", "npu=absent.json"], "absent.json"),
            (["--backend", f"a={NPU}", "--backend", f"a={NPU}"], "two backends are named 'a'"),
            (["--backend", f"a={NPU}", "--support", NPU], "exclude each other"),
            (["--support", self.write("bad.json", {"must_compute": 1})], "must_compute"),
        ):
            self.assertIn(cause, self.refusal("split", EXAMPLE, *arguments))

    def test_must_compute(self):
        arguments = ["split", EXAMPLE, "--supported", "aten.flatten,aten.hardswish"]
        self.assertEqual([p["nodes"] for p in self.ask(*arguments)["partitions"]], [["hardswish"], ["flatten"]])
        self.assertEqual([p["nodes"] for p in self.ask(*arguments, "--must-compute")["partitions"]], [["hardswish"]])

    def test_tensor_boundaries(self):
        arguments = ["split", fixture("dynamic.core"), "--supported", "core_aten", "--unsupported", "sym_size"]
        self.assertTrue(any(p["size_inputs"] for p in self.ask(*arguments)["partitions"]))
        partitions = self.ask(*arguments, "--tensor-boundaries")["partitions"]
        self.assertEqual({len(p["size_inputs"]) for p in partitions}, {0})

"""Profiles and timelines, without PyTorch."""

import unittest

import fxpart
from command import EXAMPLE, ROOT, fixture

TRACE = ROOT / "examples" / "classifier.trace.json.gz"


class Traces(unittest.TestCase):
    def test_a_profile_has_the_graphs_nodes(self):
        graph = fxpart.load(EXAMPLE)
        measured = fxpart.profile(graph, TRACE, warmup=1)
        self.assertEqual([time.node for time in measured.nodes], [n for n in graph.nodes if n.op == "call_function"])
        self.assertEqual((measured.runs, measured.unplaced[0].name), (2, "aten::argmax"))
        self.assertAlmostEqual(sum(time.own_seconds for time in measured.nodes), measured.placed_seconds, 12)
        self.assertIn("the mean of 2 runs, aligned by shapes", str(measured))

    def test_a_timeline_takes_frame_rules(self):
        found = fxpart.timeline(TRACE, ["batch_norm", "aten.relu"])
        self.assertEqual(
            [(site.file, site.function, site.count) for site in found.sites], [("models.py", "forward", 3)]
        )
        self.assertEqual(found.sites[0].stacks[0].frames[0].file, "record.py")
        self.assertIn("3 runs in all", str(found))
        found = fxpart.timeline(TRACE, ["batch_norm"], rules={"frames": {"skipped_paths": ["models.py"]}})
        self.assertEqual([site.file for site in found.sites], ["record.py"])

    def test_refusals(self):
        with self.assertRaises(fxpart.InputError) as caught:
            fxpart.profile(fxpart.load(fixture("decoder.default")), TRACE)
        self.assertEqual((caught.exception.kind, caught.exception.file), ("invalid", str(TRACE)))
        self.assertRaises(TypeError, fxpart.timeline, TRACE, "relu")
        self.assertRaises(fxpart.QueryError, fxpart.timeline, TRACE, [])
        self.assertRaises(fxpart.QueryError, fxpart.profile, fxpart.load(EXAMPLE), TRACE, warmup=-1)

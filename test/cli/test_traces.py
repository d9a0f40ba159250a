"""`profile` and `timeline`, on the example's recorded trace."""

import gzip
import json

from command import EXAMPLE, ROOT, CommandTest, fixture

TRACE = ROOT / "examples" / "classifier.trace.json.gz"
TEXT = gzip.decompress(TRACE.read_bytes())


def durations(name):
    return [event["dur"] / 1e6 for event in json.loads(TEXT)["traceEvents"] if event["name"] == name]


class Traces(CommandTest):
    def test_a_node_has_the_mean_of_its_events(self):
        for warmup in (0, 2):
            answer = self.ask("profile", EXAMPLE, "--trace", TRACE, "--warmup", warmup)
            seconds = {node["node"]: node["seconds"] for node in answer["nodes"]}
            self.assertEqual((answer["runs"], answer["without_events"]), (3 - warmup, []))
            self.assertAlmostEqual(
                seconds["conv2d_1"], sum(durations("aten::conv2d")[1::3][warmup:]) / (3 - warmup), 12
            )
            self.assertEqual([(left["name"], left["events"]) for left in answer["unplaced"]], [("aten::argmax", 3)])

    def test_plain_text_pipes_and_gzip_in_several_members_read_alike(self):
        expected = self.ask("profile", EXAMPLE, "--trace", TRACE)
        members = self.write("named.json", gzip.compress(TEXT[:999]) + gzip.compress(TEXT[999:]))
        for file in (self.write("plain.gz", TEXT), members):
            self.assertEqual(self.ask("profile", EXAMPLE, "--trace", file), expected)
        self.assertEqual(self.ask("profile", EXAMPLE, "--trace", "-", stdin=TRACE.read_bytes()), expected)

    def test_a_broken_or_foreign_file_is_refused_with_its_name(self):
        packed = TRACE.read_bytes()
        for file, cause in (
            (self.write("cut.gz", packed[:-3]), r"byte \d+: truncated: the gzip data ends too soon"),
            (
                self.write("sum.gz", packed[:-8] + bytes(4) + packed[-4:]),
                r"byte \d+: corrupt gzip data: incorrect data",
            ),
            (self.write("cut.json", TEXT[:5000]), r"event \d+ at byte \d+: truncated"),
            (self.write("wide.json", TEXT.decode().encode("utf-16")), "this is no profiler trace: .* UTF-8"),
            (EXAMPLE, "this is no profiler trace: it is a zip archive"),
            (self.folder / "absent.json", "cannot open: No such file"),
            (self.folder, "cannot read: Is a directory"),
        ):
            with self.subTest(cause):
                self.assertRegex(self.refusal("profile", EXAMPLE, "--trace", file), f"{file.name}: {cause}")
                self.assertRegex(self.refusal("timeline", file, "relu"), f"{file.name}: {cause}")

    def test_a_trace_of_another_form_of_the_model_is_refused(self):
        message = self.refusal("profile", fixture("classifier.core"), "--trace", TRACE)
        self.assertRegex(message, "the graph has convolution .* where the trace has aten::conv2d")

    def test_timeline_counts_by_frame_under_the_frame_rules(self):
        answer = self.ask("timeline", TRACE, "relu", "--expect", 2)
        self.assertEqual(
            [(site["file"], site["count"]) for site in answer["sites"]], [("models.py", 6), ("models.py", 3)]
        )
        self.assertAlmostEqual(sum(site["seconds"] for site in answer["sites"]), sum(durations("aten::relu")), 12)
        answer = self.ask("timeline", TRACE, "relu", "--skip-path", "models.py", "--skip-path", "record.py")
        self.assertEqual((answer["sites"], answer["framework_only"]["count"]), ([], 9))

    def test_text_from_a_trace_stays_text(self):
        file = self.write("odd.json", TEXT.replace(b"models.py", rb"\u001b[2J.py").replace(b"argmax", rb"\u001b[2J"))
        for command in (["timeline", file, "relu", "--stack"], ["profile", EXAMPLE, "--trace", file]):
            printed = "".join(self.run_fxpart(*command))
            self.assertIn("[2J", printed)
            self.assertNotIn("\x1b", printed)

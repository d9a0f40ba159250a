"""The commands rewrite and recipes."""

import json
import os
import subprocess

from command import EXAMPLE, CommandTest, fixture

DECODER = fixture("decoder.core")
TO_CLAMP = ("--replace", "relu(x)", "--with", "aten.clamp_min.default(x, 0)")


class Rewrite(CommandTest):
    def targets(self, file):
        return [node["target"] for node in self.ask("nodes", file)["nodes"]]

    def test_the_report_names_old_and_new_nodes(self):
        (step,) = self.ask("rewrite", EXAMPLE, *TO_CLAMP, "--module", "head")["steps"]
        replaced = [{"graph": "", "module": "head.1", "nodes": ["relu_2"], "new_nodes": ["clamp_min"]}]
        self.assertEqual(step, {"recipe": "", "step": "", "replaced": replaced, "skipped": [], "erased": []})

    def test_it_writes_a_program_or_graph_json(self):
        for name in ("new.pt2", "new.json"):
            self.run_fxpart("rewrite", EXAMPLE, *TO_CLAMP, "-o", self.folder / name, "--expect", 3)
            self.assertEqual(self.targets(self.folder / name).count("aten.clamp_min.default"), 3)
        self.assertEqual(self.ask("info", self.folder / "new.pt2")["format"], "pt2")

    def test_guards_leave_matches_alone(self):
        output, _ = self.run_fxpart("rewrite", EXAMPLE, *TO_CLAMP, "--if", "rank(x) == 2", "--if", "size(x, 0) == 1")
        self.assertIn("1 replaced, 2 left alone", output)
        self.assertIn("it needs rank(x) == 2, and has 4 and 2", output)

    def test_without_a_match_it_tells_the_nearest(self):
        output, errors = self.run_fxpart("rewrite", EXAMPLE, "--replace", "relu(conv2d(x))", "--with", "x")
        self.assertEqual(output, "Nothing to rewrite\n")
        self.assertIn("no match at relu", errors)

    def test_recipes_run_in_order_and_may_be_files(self):
        listed = [recipe["name"] for recipe in self.ask("recipes")["recipes"]]
        self.assertEqual(listed, ["cleanup", "fuse"])
        mine = json.loads(self.run_fxpart("recipes", "fuse")[0])
        mine["steps"] = [step for step in mine["steps"] if step["name"].startswith("rms_norm")]
        del mine["name"]
        file, out = self.write("norms.json", mine), self.folder / "new.pt2"
        steps = self.ask("rewrite", DECODER, "--recipe", file, "--recipe", "cleanup", "-o", out)["steps"]
        self.assertEqual([step["recipe"] for step in steps], ["norms"] * 3 + ["cleanup"] * 3)
        before, after = self.targets(DECODER), self.targets(out)
        self.assertEqual(after.count("aten.rms_norm.default"), before.count("aten.rsqrt.default"))
        self.assertNotIn("aten.linear.default", after)

    def test_mistakes_write_nothing(self):
        out = self.folder / "new.pt2"
        for arguments, message in (
            ([], "needs --replace and --with, or else --recipe"),
            (["--replace", "relu(x)"], "--with"),
            ([*TO_CLAMP, "--recipe", "fuse"], "excludes"),
            (["--recipe", "fusion"], "there are cleanup, fuse"),
            (["--recipe", self.folder / "absent.json"], "absent.json"),
            (["--recipe", self.write("r.json", {"format": "fxpart.recipe", "version": 2})], "r.json: version"),
            (["--replace", "relu(x)", "--with", "aten.abs.default(y)"], "  aten.abs.default(y)\n" + " " * 19 + "^"),
        ):
            with self.subTest(message):
                self.assertIn(message, self.refusal("rewrite", EXAMPLE, *arguments, "-o", out))
                self.assertFalse(out.exists())
        self.assertIn("needs a file", self.refusal("rewrite", EXAMPLE, *TO_CLAMP, "-o", "-"))

    def test_the_readmes_pass(self):
        out = self.folder / "fused.pt2"
        printed = subprocess.check_output([f"{os.environ['FXPART_EXAMPLES']}/fuse_silu", DECODER, out], text=True)
        count = self.targets(DECODER).count("aten.sigmoid.default")
        self.assertEqual((printed.count(": fused\n"), self.targets(out).count("aten.silu.default")), (count, count))
        self.assertGreater(count, 0)

"""Programs, pieces and plans as files: what they hold, and what is left when writing fails."""

import json
import os
import resource
import signal
import subprocess
import zipfile

from command import EXAMPLE, FIXTURES, FXPART, CommandTest, fixture

SPLIT = ("--unsupported", "aten.hardswish,aten.add")


def entries(file):
    with zipfile.ZipFile(file) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def document(file):
    return json.loads(next(content for name, content in entries(file).items() if name.endswith("models/model.json")))


class ProgramTest(CommandTest):
    def resaved(self, change, method=zipfile.ZIP_STORED):
        """The example, after `change` has seen a dictionary of its entries."""
        contents = entries(EXAMPLE)
        change(contents)
        with zipfile.ZipFile(self.folder / "in.pt2", "w", method) as archive:
            for name, content in contents.items():
                archive.writestr(name, content)
        return self.folder / "in.pt2"

    def heavy(self):
        """The example with a weight that takes several writes."""
        return self.resaved(lambda contents: contents.update({"classifier/data/weights/weight_0": b"weight" * 1500000}))

    def writers(self, file):
        return [
            ("convert", file, "-o", self.folder / "out.pt2"),
            ("split", file, *SPLIT, "--emit", self.folder / "out"),
        ]

    def files(self):
        return sorted(file.name for file in self.folder.iterdir())


class Contents(ProgramTest):
    def test_a_copy_has_every_entry(self):
        out = self.folder / "copy.PT2"
        for file in (
            EXAMPLE,
            fixture("tied.default"),
            fixture("layer.subclass"),
            FIXTURES / "named.strict.torch2.7.pt2",
        ):
            self.assertEqual(self.ask("convert", file, out, "--force")["output"], str(out))
            self.assertEqual(entries(out), entries(file))

    def test_a_copy_of_a_rezipped_archive_is_as_pytorch_wrote_it(self):
        def rezip(contents):
            for name in list(contents):
                contents["Downloads\\" + name.replace("/", "\\")] = contents.pop(name)
            contents.update(
                {"Downloads/": b"", "__MACOSX/._model": b"x", "Downloads/classifier/models/.DS_Store": b"x"}
            )

        self.run_fxpart("convert", self.resaved(rezip, zipfile.ZIP_DEFLATED), self.folder / "out.pt2")
        self.assertEqual(entries(self.folder / "out.pt2"), entries(EXAMPLE))

    def test_a_piece_has_its_own_weights_and_the_unknown_fields(self):
        def add_fields(contents):
            saved = json.loads(contents["classifier/models/model.json"])
            for part in (
                saved,
                saved["graph_module"],
                saved["graph_module"]["graph"],
                *saved["graph_module"]["graph"]["nodes"],
            ):
                part["n\u00e9w"] = [1e22, {"\\": None}]
            contents["classifier/models/model.json"] = json.dumps(saved, indent=1, sort_keys=True).encode()

        out = self.folder / "block.pt2"
        self.run_fxpart("extract", file := self.resaved(add_fields), "--module", "block", "-o", out)
        piece, whole = document(out), document(file)
        calls = piece["graph_module"]["graph"]["nodes"]
        self.assertEqual([call for call in whole["graph_module"]["graph"]["nodes"] if call in calls], calls)
        for part in (piece, piece["graph_module"], piece["graph_module"]["graph"]):
            self.assertEqual(part["n\u00e9w"], [1e22, {"\\": None}])
        contents = entries(out)
        config = json.loads(contents["classifier/data/weights/model_weights_config.json"])["config"]
        self.assertEqual({name.split(".")[0] for name in config}, {"block"})
        payloads = {name: content for name, content in contents.items() if "/weight_" in name}
        named = {f"classifier/data/weights/{weight['path_name']}" for weight in config.values()}
        self.assertEqual(payloads, {name: entries(file)[name] for name in named})

    def test_a_plan_has_each_call_once_and_the_split_is_still_printed(self):
        printed = self.ask("split", EXAMPLE, *SPLIT, "--emit", self.folder / "plan")
        self.assertEqual(printed, self.ask("split", EXAMPLE, *SPLIT))
        plan = json.loads((self.folder / "plan" / "plan.json").read_text())
        self.assertEqual((plan["format"], plan["version"]), ("fxpart.plan", 1))

        def calls(file):
            return [node["name"] for node in self.ask("nodes", file)["nodes"] if node["op"] == "call_function"]

        steps = [(step["label"], calls(self.folder / "plan" / step["file"])) for step in plan["steps"]]
        self.assertCountEqual([call for _, names in steps for call in names], calls(EXAMPLE))
        self.assertEqual([n for label, n in steps if label == "partition"], [p["nodes"] for p in printed["partitions"]])

    def test_equal_input_gives_equal_bytes(self):
        for zone in ("UTC", "Asia/Tokyo"):
            self.run_fxpart(
                "extract", EXAMPLE, "--module", "block", "-o", self.folder / f"{zone[0]}.pt2", env={"TZ": zone}
            )
        self.assertEqual((self.folder / "U.pt2").read_bytes(), (self.folder / "A.pt2").read_bytes())

    def test_one_pickle_of_all_weights_is_mentioned(self):
        file = FIXTURES / "branching.strict.torch2.7.pt2"
        _, errors = self.run_fxpart("split", file, *SPLIT, "--emit", self.folder / "plan")
        self.assertEqual(errors.count("one pickle, which is copied whole"), 1)


class Refusals(ProgramTest):
    def test_what_is_no_program(self):
        with zipfile.ZipFile(self.folder / "zipped.zip", "w") as archive:
            archive.write(EXAMPLE, "model.pt2")
        for file, cause in {
            FIXTURES / "classifier.strict.torch2.4.pt2": "PyTorch 2.4 saved it, and files before 2.7",
            FIXTURES / "version_1.json": "no archive of weights behind it",
            self.write("export.json", document(EXAMPLE)): "no archive of weights behind it",
            fixture("classifier.edge"): "names no release of PyTorch",
            fixture("two_models"): "use --model",
            self.folder / "zipped.zip": "unpack it first",
            self.write("pointer.pt2", "version https://git-lfs.github.com/spec/v1\n"): "Git LFS pointer",
            self.folder / "absent.pt2": "absent.pt2",
            "-": "cannot come from standard input",
        }.items():
            for command in self.writers(file):
                self.assertIn(cause, self.refusal(*command))
        self.assertEqual(self.files(), ["export.json", "pointer.pt2", "zipped.zip"])

    def test_a_missing_weight(self):
        file = self.resaved(lambda contents: contents.pop("classifier/data/weights/weight_0"))
        self.assertIn(
            "in.pt2: classifier/data/weights/weight_0: the archive lacks", self.refusal(*self.writers(file)[1])
        )

    def test_only_force_replaces_a_plan_and_nothing_replaces_other_files(self):
        plan = self.folder / "plan"
        plan.mkdir()
        self.run_fxpart("split", EXAMPLE, *SPLIT, "--emit", f"{plan}/")
        self.assertIn("it holds a plan", self.refusal("split", EXAMPLE, "--emit", plan))
        self.assertIn("it holds the input", self.refusal("split", plan / "step_0.pt2", "--emit", plan, "--force"))
        self.run_fxpart("split", EXAMPLE, "--emit", plan, "--force")
        self.assertEqual(sorted(file.name for file in plan.iterdir()), ["plan.json", "step_0.pt2"])
        notes = self.write("plan/notes.txt", "mine")
        self.assertIn(
            "notes.txt, which is no part of a plan", self.refusal("split", EXAMPLE, "--emit", plan, "--force")
        )
        self.assertIn("it is a file", self.refusal("split", EXAMPLE, "--emit", notes, "--force"))
        self.assertIn("value is empty", self.refusal("split", EXAMPLE, "--emit", ""))
        self.assertEqual((self.files(), notes.read_text()), (["plan"], "mine"))


class Failures(ProgramTest):
    def test_a_damaged_weight_leaves_nothing(self):
        content = self.heavy().read_bytes()
        small = entries(EXAMPLE)["classifier/data/weights/weight_1"]
        for position, name in ((content.index(b"weightweight"), 0), (len(content) // 2, 0), (content.index(small), 1)):
            file = self.write("in.pt2", content[:position] + bytes([content[position] ^ 1]) + content[position + 1 :])
            for command in self.writers(file):
                self.assertRegex(self.refusal(*command), f"in.pt2: .*weight_{name}: the CRC checksum is wrong")
        self.assertEqual(self.files(), ["in.pt2"])

    def test_a_full_disk_leaves_what_was_there(self):
        file = self.heavy()
        self.run_fxpart(*self.writers(EXAMPLE)[0])
        self.run_fxpart(*self.writers(EXAMPLE)[1])
        before = {path: path.read_bytes() for path in self.folder.rglob("*.*")}
        for limit in (100, 5 << 20, 9_000_000):
            for command in self.writers(file):
                done = subprocess.run(
                    [FXPART, *command, "--force"],
                    capture_output=True,
                    preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
                )
                self.assertEqual((done.returncode, done.stdout), (2, b""))
                self.assertIn(b"cannot write: File too large", done.stderr)
        self.assertEqual({path: path.read_bytes() for path in self.folder.rglob("*.*")}, before)

    def test_a_signal_during_the_first_write_leaves_nothing(self):
        file = self.heavy()
        for number in (signal.SIGINT, signal.SIGTERM):
            tracer = [
                "strace",
                "-fqq",
                "-o",
                os.devnull,
                "-e",
                "trace=write",
                "-e",
                f"inject=write:signal={number.name}",
            ]
            for command in self.writers(file):
                done = subprocess.run(
                    [*tracer, FXPART, *command], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
                )
                self.assertEqual((done.returncode, self.files()), (-number, ["in.pt2"]))

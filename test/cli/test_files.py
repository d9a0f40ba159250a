"""Files as people leave them open, and bad ones are refused with their cause."""

import io
import json
import random
import subprocess
import zipfile

from command import EXAMPLE, FIXTURES, FXPART, CommandTest, fixture

with zipfile.ZipFile(EXAMPLE) as example:
    ENTRIES = {name: example.read(name) for name in example.namelist()}
GRAPH_ENTRY = "classifier/models/model.json"
BARE = ENTRIES[GRAPH_ENTRY].decode()


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def with_unknown_fields(value):
    if isinstance(value, list):
        return [with_unknown_fields(item) for item in value]
    if not isinstance(value, dict):
        return value
    extra = {} if "conv2d" in value else {"later": [{"x": float("inf")}, "\ud83d"]}
    return extra | {key: with_unknown_fields(item) for key, item in value.items()}


class Opening(CommandTest):
    def test_resaved_files_give_the_same_nodes(self):
        pretty = json.dumps(json.loads(BARE), indent=2, sort_keys=True)
        variants = {
            "deflated": zipped(ENTRIES),
            "in a folder": zipped({"upload/": b""} | {f"upload/{name}": data for name, data in ENTRIES.items()}),
            "macOS": zipped({"__MACOSX/classifier/models/._model.json": b"\0\5", **ENTRIES, "x/models/.DS_Store": b""}),
            "backslashes": zipped({name.replace("/", "\\"): data for name, data in ENTRIES.items()}),
            "zipped again": zipped({"classifier.pt2": EXAMPLE.read_bytes()}),
            "extra files": zipped(ENTRIES | {"classifier/extra/models/notes.json": b"{}"}),
            "bare": BARE,
            "sorted keys, BOM and CRLF": pretty.replace("\n", "\r\n").encode("utf-8-sig"),
            "unknown fields": with_unknown_fields(json.loads(BARE)),
            "newer minor": BARE.replace('"minor": 20', '"minor": 99'),
            **{code: pretty.encode(code) for code in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")},
        }
        expected = self.ask("nodes", EXAMPLE)
        for name, content in variants.items():
            with self.subTest(name):
                file = self.write("misleading.txt", content)
                self.assertEqual(self.ask("nodes", file), expected)
                self.assertEqual(self.ask("nodes", "-", stdin=file.read_bytes()), expected)

    def test_a_code_unit_that_is_no_character_is_replaced(self):
        text = '{"nodes": [{"name": "\ud83dx\U0001f600", "op": "placeholder"}]}'
        expected = self.ask("nodes", self.write("g.json", text.replace("\ud83d", "\ufffd").encode()))
        for code in ("utf-16", "utf-16-be", "utf-32"):
            self.assertEqual(self.ask("nodes", self.write("g.json", text.encode(code, "surrogatepass"))), expected)

    def test_the_checksum_of_a_large_stored_entry_covers_each_byte(self):
        entry = b" " + BARE.encode() + b" " * 300_000
        whole = zipped({GRAPH_ENTRY: entry}, zipfile.ZIP_STORED)
        self.assertEqual(self.ask("info", self.write("m.pt2", whole))["calls"], 13)
        for offset in (0, 200_000, len(entry) - 1):
            at = whole.index(entry) + offset
            self.assertIn("checksum", self.refusal("info", self.write("m.pt2", whole[:at] + b"\n" + whole[at + 1 :])))

    def test_a_pipe_opens_by_its_path(self):
        self.assertEqual(self.ask("info", "/dev/stdin", stdin=EXAMPLE.read_bytes())["calls"], 13)

    def test_an_archive_over_4_gib_opens(self):
        file = self.folder / "large.pt2"
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("large/data/weights/weight_0", b"")
            archive.start_dir += 5 << 30  # A hole stands in for the weights.
            archive.writestr("large/models/model.json", BARE)
        self.assertGreater(file.stat().st_size, 5 << 30)
        self.assertEqual(self.ask("info", file)["calls"], 13)

    def test_weights_are_never_read(self):
        weight = ENTRIES["classifier/data/weights/weight_0"]
        damaged = EXAMPLE.read_bytes().replace(weight, bytes(len(weight)))
        self.assertEqual(self.ask("nodes", self.write("m.pt2", damaged)), self.ask("nodes", EXAMPLE))

    def test_model_picks_a_graph(self):
        self.assertRegex(self.refusal("info", fixture("two_models")), "first, second.*--model")
        self.assertEqual(self.ask("info", fixture("two_models"), "--model", "second")["calls"], 1)

    def test_each_release_gives_what_its_own_pytorch_did(self):
        files = sorted(FIXTURES.glob("*.answers.json"))
        self.assertGreaterEqual(len(files), 10)
        for file in files:
            with self.subTest(file.name):
                answers, graph = json.loads(file.read_text()), str(file).replace(".answers.json", ".pt2")
                nodes = self.ask("nodes", graph)["nodes"]
                at = {node["name"]: i for i, node in enumerate(nodes)}
                self.assertEqual([[n["op"], [at[name] for name in n["inputs"]]] for n in nodes], answers["nodes"])
                for source, expected in answers.get("partitions", {}).items():
                    found = self.ask("partitions", graph, "--compat", "2.4", "-s", source)["partitions"]
                    keys = ("nodes", "inputs", "outputs", "params")
                    self.assertEqual([[[at[name] for name in p[key]] for key in keys] for p in found], expected)


class Refusing(CommandTest):
    def test_each_bad_file_gets_one_message_with_its_cause(self):
        whole = EXAMPLE.read_bytes()
        cycle = [{"name": a, "op": "call_function", "args": [{"node": b}]} for a, b in ("ab", "ba")]
        cases = [
            (b"", "empty"),
            (b"\xef\xbb\xbf \n", "empty"),
            (whole[: len(whole) // 2], "truncated"),
            (whole[:3], "truncated"),
            (whole.replace(b"aten.relu.default", b"aten.tanh.default"), f"{GRAPH_ENTRY}: the CRC checksum is wrong"),
            ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
            (zipped({"m/data.pkl": b""}), "checkpoint"),
            (zipped({"m/data.pkl": b"", "m/constants.pkl": b""}), "TorchScript"),
            (zipped({"m/archive_format": b"pt2", "m/data/aotinductor/model/a.so": b""}), "AOTInductor"),
            (zipped({"photo.png": b""}), "holds no graph"),
            (b"\x08\x07\x12" + bytes(1000), "neither a .pt2 archive nor JSON"),
            (BARE[:2000], r"line 1, column 2001: truncated"),
            (BARE.replace('"guards_code": []', '"guards_code": [,]'), r"line 1, column \d+: malformed JSON"),
            (BARE.replace("stem", "st\xe9m").encode("latin-1"), "save the file as UTF-8"),
            (BARE + BARE, "trailing text"),
            ({"hidden_size": 768}, "no graph"),
            (
                zipped({GRAPH_ENTRY: BARE.replace('"major": 8', '"major": 9')}),
                f"{GRAPH_ENTRY}: schema_version: .*newer",
            ),
            (BARE.replace('{"name": "image"}', '{"name": "other"}', 1), "node 'conv2d': it reads 'image'"),
            (BARE.replace('{"name": "relu_1"}', '{"name": "relu"}'), "node 'relu': duplicate"),
            ({"nodes": cycle}, "cycle: a -> b -> a"),
        ]
        for content, cause in cases:
            with self.subTest(cause):
                file = self.write("bad.pt2", content)
                self.assertRegex(self.refusal("nodes", file), rf"\Afxpart: error: {file}: .*{cause}.*\n\Z")

    def test_a_missing_file_and_a_folder(self):
        self.assertIn("No such file", self.refusal("info", self.folder / "absent.pt2"))
        self.assertIn("folder", self.refusal("info", self.folder))

    def test_damage_never_crashes(self):
        generator = random.Random(0)
        samples = [
            EXAMPLE.read_bytes(),
            BARE.encode(),
            self.run_fxpart("convert", fixture("branching.strict"))[0].encode(),
        ]
        for _ in range(150):
            content = bytearray(generator.choice(samples))
            start = generator.randrange(len(content))
            other = generator.randrange(len(content))
            content[start : start + generator.choice((1, 1, 8, 200))] = content[other : other + generator.randrange(9)]
            done = subprocess.run([FXPART, "split", "-", "--unsupported", "relu"], input=content, capture_output=True)
            self.assertIn(done.returncode, (0, 2), done.stderr)


class Writing(CommandTest):
    def test_convert_keeps_every_answer(self):
        for name in ("branching.strict", "mutating.default", "dynamic.core"):
            converted = self.folder / "graph.json"
            self.run_fxpart("convert", fixture(name), "-o", converted)
            for command in (["nodes"], ["sources"], ["effects"], ["split", "--unsupported", "relu"]):
                self.assertEqual(self.ask(*command, converted), self.ask(*command, fixture(name)))

    def test_a_failed_write_leaves_the_old_file(self):
        target = self.write("graph.json", "old")
        script = f'ulimit -f 1; exec "$0" convert "{EXAMPLE}" -o "{target}"'
        done = subprocess.run(["sh", "-c", script, FXPART], capture_output=True, text=True)
        self.assertEqual(done.returncode, 2)
        self.assertIn("cannot write", done.stderr)
        self.assertEqual([(file.name, file.read_text()) for file in self.folder.iterdir()], [("graph.json", "old")])

    def test_convert_follows_a_link_and_keeps_permissions(self):
        target = self.write("graph.json", "old")
        target.chmod(0o600)
        (self.folder / "link").symlink_to(target)
        self.run_fxpart("convert", EXAMPLE, self.folder / "link")
        self.assertEqual(json.loads(target.read_text())["format"], "fxpart.graph")
        self.assertEqual(target.stat().st_mode & 0o777, 0o600)

    def test_the_input_archive_is_not_overwritten(self):
        model = self.write("m.pt2", EXAMPLE.read_bytes())
        self.assertIn("is the input", self.refusal("convert", model, "-o", model))
        self.assertEqual(model.read_bytes(), EXAMPLE.read_bytes())

    def test_a_full_disk_is_an_error(self):
        with open("/dev/full", "w") as full:
            done = subprocess.run([FXPART, "info", EXAMPLE], stdout=full, stderr=subprocess.PIPE, text=True)
        self.assertEqual(done.returncode, 2)
        self.assertIn("cannot write", done.stderr)

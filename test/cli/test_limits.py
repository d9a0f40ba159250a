"""Inputs that are too large or lie, hard shapes, and outputs that fail."""

import os
import pty
import resource
import struct
import subprocess
import time
import zipfile

import shapes
from command import EXAMPLE, FXPART, CommandTest, read_terminal

# The sanitizers reserve terabytes of address space, and slow everything down.
IS_SANITIZED = os.environ.get("FXPART_SANITIZED") == "1"


def set_caps(memory, seconds):
    if not IS_SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))


class Limits(CommandTest):
    def capped_refusal(self, *args):
        command = [FXPART, *map(str, args)]
        done = subprocess.run(command, capture_output=True, text=True, preexec_fn=lambda: set_caps(256 << 20, 10))
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        return done.stderr

    def zipped(self, blocks, method):
        file = self.folder / "m.pt2"
        with zipfile.ZipFile(file, "w", method) as archive, archive.open("m/models/model.json", "w") as entry:
            for block in blocks:
                entry.write(block)
        return file

    def test_a_zip_that_inflates_a_thousandfold(self):
        file = self.zipped([b" " * (1 << 20)] * 300, zipfile.ZIP_DEFLATED)
        self.assertRegex(self.capped_refusal("info", file), r"model.json: it unpacks to 10\d\d times .* inflation")

    def test_sizes_that_lie(self):
        for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            honest = self.zipped([b'{"nodes": []}' + b" " * 5000], method).read_bytes()
            at = honest.index(b"PK\1\2") + 20
            packed, size = struct.unpack_from("<II", honest, at)
            for lie in ((packed, 1 << 30), (1 << 30, 1 << 30), (packed, 20), (packed, size + 1), (5, size)):
                file = self.write("lie.pt2", honest[:at] + struct.pack("<II", *lie) + honest[at + 8 :])
                self.assertRegex(
                    self.capped_refusal("info", file), "damaged|inflation|cannot unpack|zip directory", lie
                )

    def test_a_million_open_brackets(self):
        for start in ("", '{"nodes": ', '{"graph_module": {"skipped": '):
            self.assertIn("json_depth", self.capped_refusal("info", self.write("g.json", start + "[" * 10**6)))
        self.assertIn("json_depth", self.capped_refusal("info", EXAMPLE, "--rules", self.write("r.json", "[" * 10**6)))
        self.assertIn("deep", self.capped_refusal("match", EXAMPLE, "relu(" * 20_000))

    def test_an_endless_stream(self):
        self.assertIn("unpacked_bytes", self.capped_refusal("info", "/dev/zero", "--limit", "unpacked_bytes=1000000"))

    def test_graphs_within_graphs(self):
        file = self.write("g.json", '{"nodes": [], "graphs": {"g": ' * 70 + '{"nodes": []}' + "}}" * 70)
        self.assertIn("graph_depth", self.capped_refusal("info", file))
        self.assertEqual(self.ask("info", file, "--limit", "graph_depth=70")["graphs"], 71)

    def test_each_limit_is_exact_and_can_be_changed(self):
        nodes = self.ask("info", EXAMPLE)["nodes"]
        with zipfile.ZipFile(EXAMPLE) as archive:
            size = next(entry.file_size for entry in archive.infolist() if "/models/" in entry.filename)
        for name, enough, question in (
            ("nodes", nodes, ["info"]),
            ("unpacked_bytes", size, ["info"]),
            ("matches", 3, ["match", "relu(x)"]),
            ("matches", 3, ["sequence", "relu"]),
            ("pattern_size", 2, ["match", "relu(x)"]),
        ):
            command = [question[0], EXAMPLE, *question[1:], "--limit"]
            self.run_fxpart(*command, f"{name}={enough}")
            self.assertIn(f"the limit {name}", self.refusal(*command, f"{name}={enough - 1}"))
        self.assertIn("json_depth", self.refusal("info", EXAMPLE, "--limit", "json_depth=3"))
        self.assertIn("unpacked_bytes, inflation", self.refusal("info", EXAMPLE, "--limit", "size=3"))


class Shapes(CommandTest):
    def test_every_command_takes_every_shape_on_a_small_stack(self):
        size, stack = (600, 8 << 20) if IS_SANITIZED else (20_000, 256 << 10)
        for shape in shapes.SHAPES:
            for question in shapes.questions(shapes.write(shape, size, self.folder / "g.json")):
                done = subprocess.run(
                    [FXPART, *question],
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_STACK, (stack, stack)),
                )
                self.assertEqual(done.returncode, 0, (shape, question[0], done.stderr))


class Outputs(CommandTest):
    def test_a_closed_pipe_is_no_error(self):
        reader, writer = os.pipe()
        os.close(reader)
        done = subprocess.run([FXPART, "nodes", EXAMPLE], stdout=writer, stderr=subprocess.PIPE)
        os.close(writer)
        self.assertEqual((done.returncode, done.stderr), (0, b""))

    def test_a_write_that_is_killed_leaves_the_old_file_and_no_other(self):
        target = self.write("graph.json", "old")
        tracer = ["strace", "-qq", "-o", os.devnull, "-e", "trace=fsync", "-e", "inject=fsync:signal=KILL"]
        done = subprocess.run([*tracer, FXPART, "convert", EXAMPLE, "-o", target])
        self.assertEqual(done.returncode, -9)
        self.assertEqual([(file.name, file.read_text()) for file in self.folder.iterdir()], [("graph.json", "old")])

    def test_slow_work_shows_progress_on_a_terminal_only(self):
        command = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "env": os.environ | {"TERM": "xterm"}}
        screen, terminal = pty.openpty()
        with (
            subprocess.Popen([FXPART, "info", "-"], stderr=subprocess.PIPE, **command) as piped,
            subprocess.Popen([FXPART, "info", "-"], stderr=terminal, **command) as shown,
        ):
            os.close(terminal)
            self.assertIn(b"reading the graph", read_terminal(screen, until=b"reading the graph"))
            time.sleep(0.6)
            shown.communicate(EXAMPLE.read_bytes())
            self.assertRegex(read_terminal(screen), rb"\r\x1b\[K\Z")
            self.assertEqual(piped.communicate(EXAMPLE.read_bytes())[1], b"")
        os.close(screen)


class AsPeopleTypeIt(CommandTest):
    def test_the_cause_is_named(self):
        node = '{"name": "x", "op": "placeholder"}'
        for text, cause in (
            (f'{{"nodes": [{node},]}}', "no trailing comma"),
            (f'{{"nodes": [{node}],\r\n}}', "no trailing comma"),
            (f'// mine\n{{"nodes": [{node}]}}', "no comments"),
            (f'{{"nodes": [{node}]}} # mine', "no comments"),
            (f'```json\n{{"nodes": [{node}]}}\n```', "Markdown"),
            ("{'nodes': []}", "double quotes"),
            ("{\u201cnodes\u201d: []}", "curly quote"),
            ('{"nodes":\u00a0[]}', "no-break space"),
            ('{"nodes": [], "a": None}', "spelled null"),
            ('{"nodes": [], "a": True}', "lower case"),
            ('{"Nodes": []}', 'spelled "nodes"'),
            ('{"nodes": [{"name": "x", "op": "placeholder", "Value ": {}}]}', 'spelled "value"'),
            ('{"nodes": [{"name": "y", "op": "output", "inputs": ["x"]}]}', "inputs: what a node reads goes under"),
            ('{"nodes": [{"name": "", "op": "placeholder"}]}', "nodes[0].name: expected a name"),
            ('{"nodes": [{"name": NaN, "op": "placeholder"}]}', "found nan"),
            ('{"nodes": [{"name": 1}], "version": 2}', "upgrade fxpart"),
        ):
            for padding in ("", " " * 300):
                self.assertIn(cause, self.refusal("info", self.write("g.json", text + padding)), text)
        rules = self.write("rules.json", '{"blocked": ["a",]}')
        self.assertIn("no trailing comma", self.refusal("info", EXAMPLE, "--rules", rules))

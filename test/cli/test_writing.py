"""No command loses a file, and output goes where its path leads."""

import json
import os
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import unittest
import zipfile
from xml.etree import ElementTree

from command import EXAMPLE, FXPART, CommandTest

WRITERS = {
    "convert": ["convert", EXAMPLE],
    "extract": ["extract", EXAMPLE, "--module", "head"],
    "draw": ["draw", EXAMPLE],
    "view": ["view", EXAMPLE],
}
NOBODY = 65534


def export_json():
    with zipfile.ZipFile(EXAMPLE) as archive:
        return archive.read("classifier/models/model.json")


class Models(CommandTest):
    def test_no_command_replaces_a_model_unasked(self):
        models = {
            "m.pt2": EXAMPLE.read_bytes(),
            "renamed.json": EXAMPLE.read_bytes(),
            "old.pth": b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19.",
            "export.json": export_json(),
            "pointer.PT2": b"version https://git-lfs.github.com/spec/v1\n",
        }
        for command, arguments in WRITERS.items():
            expected = self.run_fxpart(*arguments, "-o", "-")[0]
            for name, content in models.items():
                with self.subTest(command=command, file=name):
                    file = self.write(name, content)
                    self.assertRegex(self.refusal(*arguments, "-o", file), f"{name}: cannot write: .*--force")
                    self.assertEqual(file.read_bytes(), content)
            self.run_fxpart(*arguments, "-o", self.folder / "renamed.json", "--force")
            self.assertEqual((self.folder / "renamed.json").read_text(), expected)

    def test_a_glob_of_two_models_or_a_link_to_one(self):
        second = self.write("second.pt2", EXAMPLE.read_bytes())
        (self.folder / "link.json").symlink_to(second)
        for target in (second, self.folder / "link.json"):
            self.assertIn("it is an archive", self.refusal("convert", EXAMPLE, target))
        self.assertEqual(second.read_bytes(), EXAMPLE.read_bytes())

    def test_ordinary_files_are_replaced_again_and_again(self):
        for file in (self.write("notes.txt", "old"), self.write("empty.json", ""), self.folder / "new.json"):
            for _ in range(2):
                self.run_fxpart("convert", EXAMPLE, file)
                self.assertEqual(self.ask("nodes", file), self.ask("nodes", EXAMPLE))

    def test_force_spares_the_input(self):
        model = self.write("m.pt2", EXAMPLE.read_bytes())
        self.assertIn("is the input", self.refusal("convert", model, model, "--force"))


class Links(CommandTest):
    def setUp(self):
        super().setUp()
        self.expected = self.run_fxpart("convert", EXAMPLE)[0].encode()

    def link(self, name, target):
        (self.folder / name).symlink_to(target)
        return self.folder / name

    def convert_to(self, link, **options):
        done = subprocess.run([FXPART, "convert", EXAMPLE, link], stderr=subprocess.PIPE, timeout=120, **options)
        self.assertTrue(link.is_symlink())
        return done

    def test_a_chain_of_links_that_dangles(self):
        (self.folder / "sub").mkdir()
        self.link("sub/second", "../target.json")
        self.convert_to(self.link("first", "sub/second"))
        self.assertEqual((self.folder / "target.json").read_bytes(), self.expected)

    def test_links_that_lead_nowhere(self):
        self.assertIn(b"symbolic links", self.convert_to(self.link("loop", "loop")).stderr)
        self.assertIn(b"No such file", self.convert_to(self.link("lost", "absent/g.json")).stderr)

    def test_a_descriptor_is_written_at_its_offset(self):
        self.link("descriptors", "/proc/self/fd")
        for link in (self.link("a", "/proc/thread-self/fd/1"), self.link("b", "descriptors/1")):
            with tempfile.TemporaryFile(dir=self.folder, buffering=0) as unnamed:
                unnamed.write(b"before\n")
                self.convert_to(link, stdout=unnamed)
                unnamed.write(b"after\n")
                unnamed.seek(0)
                self.assertEqual(unnamed.read(), b"before\n" + self.expected + b"after\n")

    def test_a_descriptor_that_is_a_socket(self):
        ours, theirs = map(self.enterContext, socket.socketpair())
        self.convert_to(self.link("out", "/proc/self/fd/1"), stdout=theirs)
        theirs.close()
        self.assertEqual(self.enterContext(ours.makefile("rb")).read(), self.expected)

    def test_a_descriptor_of_another_process(self):
        log = self.write("log", "before\n")
        with log.open("a") as stream:
            self.convert_to(self.link("out", f"/proc/{os.getpid()}/fd/{stream.fileno()}"))
        self.assertEqual(log.read_bytes(), b"before\n" + self.expected)

    def test_a_descriptor_that_is_closed_read_only_or_an_archive(self):
        self.assertEqual(self.convert_to(self.link("closed", "/proc/self/fd/77")).returncode, 2)
        link = self.link("in", "/proc/self/fd/0")
        for content, mode in ((b"old", "rb"), (EXAMPLE.read_bytes(), "r+b")):
            file = self.write("file", content)
            with file.open(mode) as stream:
                self.assertEqual(self.convert_to(link, stdin=stream).returncode, 2)
            self.assertEqual(file.read_bytes(), content)


class Permissions(CommandTest):
    def test_a_read_only_file_is_refused_even_by_force(self):
        file = self.write("g.json", "old")
        file.chmod(0o444)
        self.assertIn("read-only", self.refusal("convert", EXAMPLE, file, "--force"))
        self.assertEqual(file.read_text(), "old")

    @unittest.skipUnless(os.geteuid() == 0, "only root can make another user's file")
    def test_a_replaced_file_keeps_its_owner(self):
        self.folder.chmod(0o777)
        program, model = shutil.copy(FXPART, self.folder), shutil.copy(EXAMPLE, self.folder)
        if subprocess.run([program, "--version"], user=NOBODY, capture_output=True).returncode != 0:
            self.skipTest("another user cannot read the libraries of this build")
        expected = self.run_fxpart("convert", EXAMPLE)[0]
        for writer, owner, old in ((0, NOBODY, "short"), (NOBODY, 0, "short"), (NOBODY, 0, "long" * 100_000)):
            file = self.write("g.json", old)
            os.chown(file, owner, owner)
            file.chmod(0o666)
            subprocess.run([program, "convert", model, file], user=writer, group=writer, extra_groups=[], check=True)
            status = file.stat()
            self.assertEqual((status.st_uid, status.st_gid, status.st_mode & 0o777), (owner, owner, 0o666))
            self.assertEqual(file.read_text(), expected)
        self.assertEqual(list(self.folder.glob(".*")), [])


class Drawings(CommandTest):
    def test_any_name_can_be_drawn(self):
        long_names = ["a" * padding + letter * 100 for letter in "\xe9\u6a21\U0001f600" for padding in range(4)]
        for name in [*long_names, "a\uffff\ufffe", "\0\x1b", '&amp;<b>\\N"]]>', " "]:
            with self.subTest(name):
                meta = {"nn_module_stack": [["key", name, "my.Block"]]}
                graph = self.write(
                    "g.json", {"nodes": [{"name": name, "op": "call_method", "target": "relu", "meta": meta}]}
                )
                self.run_fxpart("draw", graph, "-s", "Block", "-o", self.folder / "g.SVG")
                shown = "".join(ElementTree.parse(self.folder / "g.SVG").getroot().itertext())
                if name in long_names:
                    self.assertIn(name[-1] + "...", shown)
                    self.assertNotIn("\\x", shown)

    def test_other_picture_formats_are_refused_in_any_case(self):
        self.assertIn("dot -Tpng", self.refusal("draw", EXAMPLE, "-o", self.folder / "g.PNG"))

    def test_dot_ends_with_the_command(self):
        """The stand-in for dot holds a pipe open for as long as it lives."""
        os.mkfifo(pipe := self.folder / "alive")
        self.write("dot", f'#!/bin/sh\nexec 3>"{pipe}"\necho started >&3\nexec sleep 600\n').chmod(0o755)
        environment = os.environ | {"PATH": f"{self.folder}:{os.environ['PATH']}"}
        for ending in (signal.SIGTERM, signal.SIGKILL):
            with (
                subprocess.Popen([FXPART, "draw", EXAMPLE, "--format", "svg"], env=environment) as command,
                pipe.open() as alive,
            ):
                self.assertEqual(alive.readline(), "started\n")
                command.send_signal(ending)
                self.assertEqual(select.select([alive], [], [], 60)[0], [alive])


class Options(CommandTest):
    def test_an_empty_value_is_an_error(self):
        for command, option in (
            ("info", "--rules"),
            ("info", "--model"),
            ("split", "--support"),
            ("split", "--unsupported"),
            ("nodes", "--module"),
            ("draw", "--preset"),
            ("convert", "--output"),
        ):
            for words in ([option, ""], [f"{option}=", "--json"], [option, ","]):
                self.assertIn(f"{option}: the value is empty", self.refusal(command, EXAMPLE, *words))
        self.assertIn("is empty", self.refusal("convert", EXAMPLE, ""))

    def test_a_limit_may_reach_its_maximum_and_no_more(self):
        maxima = {
            "unpacked_bytes": 4 << 30,
            "json_depth": 1000,
            "graph_depth": 100,
            "nodes": 1 << 30,
            "pattern_size": 10**5,
        }
        for name, most in maxima.items():
            self.run_fxpart("info", EXAMPLE, "--limit", f"{name}={most}")
            self.assertRegex(
                self.refusal("info", EXAMPLE, "--limit", f"{name}={most + 1}"), f"{name} .* at most {most}"
            )

    def test_partitions_from_a_socket(self):
        for text, status, message in ((json.dumps([["linear"]]), 0, b""), ("[[", 2, b"standard input: line 1")):
            ours, theirs = map(self.enterContext, socket.socketpair())
            ours.sendall(text.encode())
            ours.shutdown(socket.SHUT_WR)
            done = subprocess.run([FXPART, "validate", EXAMPLE, "--partitions", "-"], stdin=theirs, capture_output=True)
            self.assertEqual(done.returncode, status, done.stderr)
            self.assertIn(message, done.stderr)

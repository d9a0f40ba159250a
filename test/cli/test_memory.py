"""The command under a cap on memory."""

import functools
import json
import os
import pty
import resource
import subprocess
import unittest

from command import EXAMPLE, FXPART, CommandTest


@unittest.skipIf(os.environ.get("FXPART_SANITIZED") == "1", "the sanitizers reserve terabytes of address space")
class Memory(CommandTest):
    def capped(self, megabytes, *args, **options):
        cap = functools.partial(resource.setrlimit, resource.RLIMIT_AS, (megabytes << 20,) * 2)
        return subprocess.run([FXPART, *args], stdout=subprocess.PIPE, preexec_fn=cap, timeout=120, **options)

    def least_that_runs(self):
        return next(m for m in range(8, 500) if self.capped(m, "info", EXAMPLE, stderr=subprocess.PIPE).returncode == 0)

    def test_running_out_is_an_error_at_any_stage(self):
        nodes = [{"name": "v0", "op": "placeholder"}]
        for i in range(1, 250):
            for name, target, read in ((f"v{i}", "aten.alias", f"v{i - 1}"), (f"r{i}", "aten.relu", f"v{i}")):
                nodes.append(
                    {"name": name, "op": "call_function", "target": f"{target}.default", "args": [{"node": read}]}
                )
        question = [
            "sequence",
            self.write("g.json", {"nodes": nodes}),
            "aten.alias",
            "aten.relu",
            "--through",
            "views",
            "--json",
        ]
        expected, least, refusals = self.run_fxpart(*question)[0].encode(), self.least_that_runs(), 0
        for megabytes in range(least, least + 500, 2):
            done = self.capped(megabytes, *question, stderr=subprocess.PIPE)
            if done.returncode == 0:
                break
            self.assertEqual((done.returncode, done.stderr), (2, b"fxpart: error: out of memory\n"))
            # What was printed lacks at least its last brace, so it is not JSON.
            self.assertTrue(expected.removesuffix(b"}\n").startswith(done.stdout))
            refusals += 1
        self.assertEqual(done.stdout, expected)
        self.assertGreater(refusals, 2)

    def test_a_large_export_opens_with_no_room_for_a_second_thread(self):
        def tensor(number):
            return {"as_tensor": {"name": f"t{number}"}}

        nodes = [
            {"target": "torch.ops.aten.relu.default", "inputs": [{"arg": tensor(i)}], "outputs": [tensor(i + 1)]}
            for i in range(10_000)
        ]
        values = {"tensor_values": {"t0": {"dtype": 7}}, "sym_int_values": {}}
        graph = {"inputs": [tensor(0)], "outputs": [], "nodes": nodes} | values
        file = self.write("m.json", {"graph_module": {"graph": graph}})

        def cap():
            # A new thread's stack is as large as this limit.
            resource.setrlimit(resource.RLIMIT_STACK, (1 << 30,) * 2)
            resource.setrlimit(resource.RLIMIT_AS, (500 << 20,) * 2)

        done = subprocess.run(
            [FXPART, "info", file],
            capture_output=True,
            text=True,
            preexec_fn=cap,
            env=os.environ | {"FXPART_LOG": "debug"},
        )
        self.assertRegex(done.stderr, r"parsed the JSON in \d+ pieces")
        self.assertEqual(done.stdout, self.run_fxpart("info", file)[0])

    def test_json_may_be_larger_than_the_memory_to_spare(self):
        """Each region repeats the long name of the weight that it reads."""
        nodes = [{"name": "t0", "op": "placeholder"}, {"name": "w", "op": "get_attr", "target": "w" * 50_000}]
        for i in range(1, 400):
            for name, target, read in (
                (f"a{i}", "add.Tensor", [f"t{i - 1}", "w"]),
                (f"t{i}", "tanh.default", [f"a{i}"]),
            ):
                args = [{"node": node} for node in read]
                nodes.append({"name": name, "op": "call_function", "target": f"aten.{target}", "args": args})
        file, least, spare = self.write("g.json", {"nodes": nodes}), self.least_that_runs(), 12
        for command, *rest in (
            ["partitions", "-s", "aten.add"],
            ["sequence", "aten.add", "aten.tanh"],
            ["match", "add(x, w)"],
            ["split", "--unsupported", "aten.tanh"],
        ):
            done = self.capped(least + spare, command, file, *rest, "--json")
            self.assertEqual(done.returncode, 0, command)
            self.assertGreater(len(done.stdout), spare << 20, command)
            self.assertIsInstance(json.loads(done.stdout), dict)

    def test_no_room_for_the_thread_that_shows_progress(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        done = self.capped(
            self.least_that_runs() + 1, "info", EXAMPLE, stderr=terminal, env=os.environ | {"TERM": "xterm"}
        )
        self.assertEqual(done.stdout.decode(), self.run_fxpart("info", EXAMPLE)[0])

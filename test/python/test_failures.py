"""Saving over a model, limits, Ctrl-C and a lack of memory."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time

import fxpart
from command import EXAMPLE, CommandTest

UNDER_A_CAP = """
import resource, sys
import fxpart

graph = fxpart.load(sys.argv[1])
calls = {
    "load": lambda: fxpart.load(sys.argv[1]),
    "view": lambda: fxpart.view(graph, sources=["relu"]),
    "save": lambda: fxpart.save(graph, sys.argv[1] + ".saved"),
    "sequence": lambda: fxpart.find_sequential_partitions(graph, ["relu", "relu"]),
}
with open("/proc/self/statm") as sizes:
    used = int(sizes.read().split()[0]) * resource.getpagesize()
hard = resource.getrlimit(resource.RLIMIT_AS)[1]
outcomes = set()
for spare in [*range(0, 8 << 20, 1 << 20), 1 << 30]:
    resource.setrlimit(resource.RLIMIT_AS, (used + spare, hard))
    try:
        calls[sys.argv[2]]()
        outcome = "done"
    except MemoryError:
        outcome = "MemoryError"
    resource.setrlimit(resource.RLIMIT_AS, (hard, hard))
    outcomes.add(outcome)
print(*sorted(outcomes))
"""


class Failures(CommandTest):
    def test_a_model_is_replaced_only_by_force(self):
        graph = fxpart.load(EXAMPLE)
        for save in (lambda *path, **options: fxpart.save(graph, *path, **options), fxpart.view(graph).save):
            file = self.write("other.bin", EXAMPLE.read_bytes())
            self.assertRaisesRegex(fxpart.OutputError, "it is an archive.*force", save, file)
            self.assertEqual(file.read_bytes(), EXAMPLE.read_bytes())
            save(file, force=True)
            self.assertIn("conv2d", file.read_text())

    def test_a_limit_above_its_maximum(self):
        self.assertEqual(fxpart.Limits(graph_depth=100).graph_depth, 100)
        self.assertRaisesRegex(fxpart.QueryError, "graph_depth is 101.*at most 100", fxpart.Limits, graph_depth=101)

    def test_ctrl_c_ends_a_call_that_would_go_on(self):
        """The input goes on for a minute, unless the call ends and so closes the pipe."""
        os.mkfifo(pipe := self.folder / "endless.json")
        outlasted = threading.Event()

        def feed():
            with contextlib.suppress(BrokenPipeError), pipe.open("wb", buffering=0) as stream:
                for block in range(1200):
                    stream.write(b" " * 65536)
                    if block == 3:
                        os.kill(os.getpid(), signal.SIGINT)
                    time.sleep(0.05)
                outlasted.set()

        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        feeder = threading.Thread(target=feed)
        feeder.start()
        self.assertRaises(KeyboardInterrupt, fxpart.load, pipe)
        feeder.join()
        self.assertFalse(outlasted.is_set())

    def test_a_lack_of_memory_is_a_memory_error(self):
        nodes = [{"name": "n0", "op": "placeholder"}]
        for i in range(1, 15_000):
            call = {"op": "call_function", "target": "aten.relu.default", "args": [{"node": f"n{i - 1}"}]}
            nodes.append({"name": f"n{i}", "meta": {"torch_fn": [f"relu_{i}", "function.relu"]}, **call})
        file = self.write("g.json", {"nodes": nodes})
        for call in ("load", "view", "save", "sequence"):
            done = subprocess.run([sys.executable, "-c", UNDER_A_CAP, file, call], capture_output=True, text=True)
            self.assertEqual(done.stdout, "MemoryError done\n", (call, done.stderr))

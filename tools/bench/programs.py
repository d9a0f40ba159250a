"""Times the writing of programs beside `cp` and PyTorch, and prints a Markdown table.

programs.py TOOLS_FOLDER MODELS_FOLDER [GIGABYTES]
"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from torch import nn

WIDTH = 4096
ROUNDS = 7
NORMS = (
    "--replace",
    "mul(w, mul(x, rsqrt(add(mean(pow(x, 2), [-1], True), eps: _))))",
    "--with",
    "aten.rms_norm.default(x, [size(x, -1)], w, eps)",
)


def export_heavy(file: Path, gigabytes: float) -> None:
    """Linear layers, with a call that falls back after every fourth."""
    blocks = int(gigabytes * 1e9 / (4 * 4 * WIDTH**2)) + 1
    model = nn.Sequential(
        *(nn.Sequential(*(nn.Linear(WIDTH, WIDTH) for _ in range(4)), nn.Tanh()) for _ in range(blocks))
    )
    torch.export.save(torch.export.export(model, (torch.randn(1, WIDTH),)), file)


def emit_with_pytorch(file: str, folder: str) -> None:
    """Loads, splits at each tanh, and exports and saves each part."""
    from torch.fx.passes.split_module import split_module

    program = torch.export.load(file)
    module, part = program.module(check_guards=False), 0

    def part_of(node: Any) -> int:
        nonlocal part
        is_refused = node.target is torch.ops.aten.tanh.default
        part += 2 * is_refused
        return part - int(is_refused)

    parts = split_module(module, module, part_of)
    os.mkdir(folder)

    class Saver(torch.fx.Interpreter):  # type: ignore[misc]
        def call_module(self, target: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            torch.export.save(torch.export.export(self.fetch_attr(target), args), f"{folder}/{target}.pt2")
            return super().call_module(target, args, kwargs)

    with torch.no_grad():
        Saver(parts).run(*program.example_inputs[0])


def run_once(command: list[str | Path], output: Path) -> tuple[float, float]:
    """Seconds and megabytes. The disk is idle at the start, and nothing waits for it at the end."""
    shutil.rmtree(output.parent)
    output.parent.mkdir()
    os.sync()
    start = time.perf_counter()
    done = subprocess.run(["time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    return time.perf_counter() - start, int(done.stderr.splitlines()[-1]) * 1024 / 1e6


def take_turns(commands: dict[str, list[str | Path]], output: Path, rounds: int) -> dict[str, tuple[float, float]]:
    runs = [{task: run_once(command, output) for task, command in commands.items()} for _ in range(rounds)]
    return {task: (statistics.median(r[task][0] for r in runs), max(r[task][1] for r in runs)) for task in commands}


def print_rows(results: dict[str, tuple[float, float]]) -> None:
    """The first is the peer."""
    baseline = next(iter(results.values()))[0]
    for task, (seconds, megabytes) in results.items():
        print(f"| {task} | {seconds:.3f} | {seconds / baseline:.2f} | {megabytes:,.0f} |", flush=True)


def main(fxpart: Path, models: Path, gigabytes: float) -> None:
    with tempfile.TemporaryDirectory(dir=models) as scratch:
        heavy, out = Path(scratch, "heavy.pt2"), Path(scratch, "written", "out.pt2")
        out.parent.mkdir()
        export_heavy(heavy, gigabytes)
        print("| Task | Seconds | Times the peer | MB |\n|---|--:|--:|--:|")
        copies: dict[str, list[str | Path]] = {
            f"`cp` of {heavy.stat().st_size / 1e9:.1f} GB": ["cp", "--reflink=never", heavy, out],
            "`convert` to a program": [fxpart, "convert", heavy, "-o", out],
            "`split --emit`": [fxpart, "split", heavy, "--unsupported", "aten.tanh", "--emit", out],
        }
        results = take_turns(copies, out, ROUNDS)
        results["PyTorch: load, split, export and save"] = run_once(
            [sys.executable, __file__, "--peer", heavy, out], out
        )
        print_rows(results)

        llama = min(models.glob("llama126.default-core.*pt2"))
        edits: dict[str, list[str | Path]] = {
            "Llama-126: `info`": [fxpart, "info", llama],
            "`rewrite` of its norms, to a program": [fxpart, "rewrite", llama, *NORMS, "-o", out],
            "`rewrite --recipe fuse`, to a program": [fxpart, "rewrite", llama, "--recipe", "fuse", "-o", out],
        }
        print_rows(take_turns(edits, out, 3 * ROUNDS))


if __name__ == "__main__":
    if sys.argv[1] == "--peer":
        emit_with_pytorch(*sys.argv[2:])
    else:
        main(Path(sys.argv[1]) / "fxpart", Path(sys.argv[2]), float(sys.argv[3]) if sys.argv[3:] else 2)

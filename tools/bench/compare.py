"""Times fxpart beside PyTorch and torchao, checks that the answers agree, and prints a Markdown table.

compare.py TOOLS_FOLDER MODELS_FOLDER
"""

import functools
import gc
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
from torch.fx.passes.operator_support import create_op_support
from torch.fx.passes.utils.matcher_utils import SubgraphMatcher
from torch.fx.passes.utils.source_matcher_utils import get_source_partitions
from torchao.quantization.pt2e.graph_utils import find_sequential_partitions

TOOLS, MODELS = Path(sys.argv[1]), Path(sys.argv[2])
ATTENTION = "aten.scaled_dot_product_attention"


def model(name: str) -> Path:
    return min(MODELS.glob(f"{name}.*pt2"))


def timed(action: Callable[[], Any]) -> tuple[float, Any]:
    gc.collect()
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def process_seconds(*commands: list[str | Path]) -> list[float]:
    """The median of each whole process. They take turns, so that a busy moment slows all alike."""
    samples: list[list[float]] = [[] for _ in commands]
    for _ in range(21):
        for command, seconds in zip(commands, samples, strict=True):
            start = time.perf_counter()
            subprocess.run([TOOLS / "fxpart", *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
            seconds.append(time.perf_counter() - start)
    return [statistics.median(seconds) for seconds in samples]


def peak_megabytes(*command: str | Path) -> float:
    """Through GNU time, since a child of this process would start out as large as it is."""
    done = subprocess.run(["time", "-f", "%M", *command], capture_output=True, text=True, check=True)
    return int(done.stderr.splitlines()[-1]) * 1024 / 1e6


def measured(file: Path, *question: str) -> tuple[float, Any]:
    result = json.loads(subprocess.check_output([TOOLS / "fxpart-measure", file, *question]))
    return result["seconds"], result["answer"]


def row(task: str, ours: float, peer: str, theirs: float, remark: str) -> None:
    ratio = f"{theirs / ours:,.0f}" if theirs > 10 * ours else f"{theirs / ours:.2f}"
    print(f"| {task} | {ours * 1000:,.2f} | {peer} | {theirs * 1000:,.1f} | {ratio} | {remark} |", flush=True)


def same(ours: Any, theirs: Any) -> None:
    if ours != theirs:
        raise SystemExit(f"the answers differ:\n{ours}\n{theirs}")


def bench_opening() -> None:
    file = model("llama126.default-core")
    command: list[str | Path] = ["partitions", file, "-s", "nn.Linear"]
    (ours,) = process_seconds(command)
    theirs, found = timed(lambda: get_source_partitions(torch.export.load(file).graph, [nn.Linear])[nn.Linear])
    answer = json.loads(subprocess.check_output([TOOLS / "fxpart", *command, "--json"]))["partitions"]
    same([p["nodes"] for p in answer], [[node.name for node in p.nodes] for p in found])
    remark = f"same {len(found)} partitions; {peak_megabytes(TOOLS / 'fxpart', *command):.0f} MB at the peak"
    row("Llama-126: `partitions -s nn.Linear`, process", ours, "`load` and `get_source_partitions`", theirs, remark)


def bench_weights() -> None:
    file = model("resnet50.default")
    with zipfile.ZipFile(file) as archive, tempfile.TemporaryDirectory() as folder:
        bare = archive.extract(next(name for name in archive.namelist() if "/models/" in name), folder)
        whole, alone = process_seconds(["info", file], ["info", bare])
    row("ResNet-50: `info`, process", whole, "the same on its bare JSON", alone, f"{file.stat().st_size / 1e6:.0f} MB archive")


def bench_chain() -> None:
    file = model("densenet201.strict")
    module = torch.export.load(file).graph_module
    theirs, chains = timed(lambda: find_sequential_partitions(module, [nn.Conv2d, nn.BatchNorm2d, nn.ReLU]))
    ours, answer = measured(file, "sequence", "nn.Conv2d", "nn.BatchNorm2d", "nn.ReLU")
    same([[p["nodes"] for p in c] for c in answer["matches"]], [[[n.name for n in p.nodes] for p in c] for c in chains])
    row("DenseNet-201: Conv, BatchNorm, ReLU", ours, "torchao's `find_sequential_partitions`", theirs, f"same {len(chains)} chains")


def gated_mlp(x: Any, gate: Any, up: Any, down: Any) -> Any:
    aten = torch.ops.aten
    gated = aten.mul.Tensor(aten.silu.default(aten.linear.default(x, gate)), aten.linear.default(x, up))
    return aten.linear.default(gated, down)


def rotary(q: Any, k: Any, cos: Any, sin: Any) -> Any:
    """Two outputs that share two inputs."""
    aten = torch.ops.aten

    def rotated(x: Any) -> Any:
        straight = aten.mul.Tensor(x, cos)
        low, high = aten.slice.Tensor(x, 3, 0, 4), aten.slice.Tensor(x, 3, 4, sys.maxsize)
        return aten.add.Tensor(straight, aten.mul.Tensor(aten.cat.default([aten.neg.default(high), low], -1), sin))

    return rotated(q), rotated(k)


PATTERNS: dict[str, tuple[Callable[..., Any], str]] = {
    "gated MLP": (gated_mlp, "aten.linear(aten.mul(aten.silu(aten.linear(x, gate)), aten.linear(x, up)), down)"),
    "rotary pair": (
        rotary,
        "def half(x) = aten.cat([aten.neg(aten.slice(x, 3, 4)), aten.slice(x, 3, 0, 4)], -1);"
        "def rotated(x) = aten.add(aten.mul(x, cos), aten.mul(half(x), sin));"
        "rotated(q); rotated(k)",
    ),
}


def bench_patterns(file: Path, module: Any) -> None:
    for name, (function, pattern) in PATTERNS.items():
        match = functools.partial(SubgraphMatcher(torch.fx.symbolic_trace(function).graph).match, module.graph)
        runs = [timed(match) for _ in range(5)]
        found = {frozenset(n.name for part, n in m.nodes_map.items() if part.op != "placeholder") for m in runs[0][1]}
        ours, answer = measured(file, "match", pattern)
        same({frozenset(match["nodes"]) for match in answer["matches"]}, found)
        theirs = statistics.median(seconds for seconds, _ in runs)
        row(f"Llama-32: {name}", ours, "`SubgraphMatcher`", theirs, f"same {len(found)} matches")


def bench_split(file: Path, module: Any) -> None:
    support = create_op_support(lambda _, node: node.op == "call_function" and not str(node.target).startswith(ATTENTION))
    partitioner = CapabilityBasedPartitioner(module, support, allows_single_node_partition=True)
    theirs, partitions = timed(partitioner.propose_partitions)
    ours, answer = measured(file, "split", ATTENTION)
    top = answer["schedules"][0]
    same(top["partitions"], len(partitions))

    def size(node: Any) -> int:
        value = node.meta.get("val")
        is_state = node.op == "placeholder" and node.name.startswith(("p_", "b_", "c_"))
        return 0 if is_state or not isinstance(value, torch.Tensor) else int(value.numel() * value.element_size())

    moved = 0
    for members in (partition.nodes for partition in partitions):
        moved += sum(map(size, {n for member in members for n in member.all_input_nodes if n not in members}))
        moved += sum(size(member) for member in members if any(user not in members for user in member.users))
    remark = f"{len(partitions)} partitions each; {top['bytes']:,} bytes against {moved:,}"
    row("Llama-32: split without attention", ours, "`CapabilityBasedPartitioner`", theirs, remark)


def bench_large_split() -> None:
    file = model("llama126.default-core")
    split, info = process_seconds(["split", file, "--unsupported", "aten.bmm,aten._softmax"], ["info", file])
    row("Llama-126: `split` without attention, process", split, "`info`", info, "")


def main() -> None:
    # PyTorch cannot open a Llama until the type of its result is registered.
    importlib.import_module("transformers.modeling_outputs")
    print("| Task | fxpart, ms | Peer | Peer, ms | Ratio | Answers |\n|---|--:|---|--:|--:|---|")
    bench_opening()
    bench_weights()
    bench_chain()
    llama = model("llama32.default")
    module = torch.export.load(llama).graph_module
    bench_patterns(llama, module)
    bench_split(llama, module)
    bench_large_split()


if __name__ == "__main__":
    main()

"""Times fxpart beside PyTorch and torchao, checks that the answers agree, and prints a Markdown table.

compare.py TOOLS_FOLDER MODELS_FOLDER
"""

import functools
import gc
import importlib
import json
import resource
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
FXPART = TOOLS / "fxpart"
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
            subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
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
    def figure(value: float) -> str:
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 0.001 else f"{value:.6f}"

    cells = (task, figure(ours * 1000), peer, figure(theirs * 1000), figure(theirs / ours), remark)
    print("| " + " | ".join(cells) + " |", flush=True)


def same(ours: Any, theirs: Any) -> None:
    if ours != theirs:
        raise SystemExit(f"the answers differ:\n{ours}\n{theirs}")


def bench_opening(file: Path) -> Any:
    """Returns the graph that PyTorch loaded."""
    command: list[str | Path] = [FXPART, "partitions", file, "-s", "nn.Linear"]
    bare: list[str | Path] = [TOOLS / "fxpart-floor", "archive", file]
    ours, floor = process_seconds(command, bare)
    idle = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    loading, graph = timed(lambda: torch.export.load(file).graph)
    grown = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - idle) * 1024 / 1e6
    runs = [timed(lambda: get_source_partitions(graph, [nn.Linear])[nn.Linear]) for _ in range(5)]
    asking, found = statistics.median(seconds for seconds, _ in runs), runs[0][1]
    loaded, answer = measured(file, "partitions", "nn.Linear")
    same([p["nodes"] for p in answer["partitions"]], [[node.name for node in p.nodes] for p in found])
    task = "Llama-126: `partitions -s nn.Linear`, process"
    memory = f"{peak_megabytes(*command):.0f} MB in all, against {grown:.0f} MB beyond PyTorch's own"
    row(task, ours, "`load` and `get_source_partitions`", loading + asking, memory)
    row("The same", ours, "unzip, checksum, simdjson walk", floor, f"the floor takes {peak_megabytes(*bare):.0f} MB")
    row("Llama-126: its Linears", loaded, "`get_source_partitions`", asking, f"same {len(found)} partitions")
    return graph


def bench_reachability(file: Path, graph: Any) -> None:
    nodes = list(graph.nodes)
    position = {node: index for index, node in enumerate(nodes)}

    def reaches(start: int, goal: int) -> bool:
        seen, pending = set(), [nodes[start]]
        while pending and nodes[goal] not in seen:
            found = [user for user in pending.pop().users if position[user] <= goal and user not in seen]
            seen.update(found)
            pending += found
        return nodes[goal] in seen

    ours, queries = measured(file, "reach", "200000")
    theirs, answers = timed(lambda: [reaches(start, goal) for start, goal, _ in queries])
    same([answer for _, _, answer in queries], answers)
    remark = f"{1e-6 / ours:.1f} million a second; same {len(answers)} answers"
    row(
        "Llama-126: one random reachability query",
        ours,
        "a pruned search over `Node.users`",
        theirs / len(answers),
        remark,
    )


def bench_start() -> None:
    with tempfile.NamedTemporaryFile("w") as tiny:
        print('{"nodes": [{"name": "x", "op": "placeholder"}]}', file=tiny, flush=True)
        ours, theirs = process_seconds([FXPART, "info", tiny.name], ["true"])
    row("One node: `info`, process", ours, "`true`", theirs, "")


def bench_weights() -> None:
    file = model("resnet50.default")
    with zipfile.ZipFile(file) as archive, tempfile.TemporaryDirectory() as folder:
        bare = archive.extract(next(name for name in archive.namelist() if "/models/" in name), folder)
        whole, alone = process_seconds([FXPART, "info", file], [FXPART, "info", bare])
    row(
        "ResNet-50: `info`, process",
        whole,
        "the same on its bare JSON",
        alone,
        f"{file.stat().st_size / 1e6:.0f} MB archive",
    )


def bench_chain() -> None:
    file = model("densenet201.strict")
    module = torch.export.load(file).graph_module
    theirs, chains = timed(lambda: find_sequential_partitions(module, [nn.Conv2d, nn.BatchNorm2d, nn.ReLU]))
    ours, answer = measured(file, "sequence", "nn.Conv2d", "nn.BatchNorm2d", "nn.ReLU")
    same([[p["nodes"] for p in c] for c in answer["matches"]], [[[n.name for n in p.nodes] for p in c] for c in chains])
    row(
        "DenseNet-201: Conv, BatchNorm, ReLU",
        ours,
        "torchao's `find_sequential_partitions`",
        theirs,
        f"same {len(chains)} chains",
    )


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
    support = create_op_support(
        lambda _, node: node.op == "call_function" and not str(node.target).startswith(ATTENTION)
    )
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
    split, info = process_seconds(
        [FXPART, "split", file, "--unsupported", "aten.bmm,aten._softmax"], [FXPART, "info", file]
    )
    row("Llama-126: `split` without attention, process", split, "`info`", info, "")


def bench_large_costs() -> None:
    file = model("llama126.default-core")
    cutting: list[str | Path] = [FXPART, "stages", file, "-k", "16"]
    cost, stages, info = process_seconds([FXPART, "cost", file], cutting, [FXPART, "info", file])
    cut = json.loads(subprocess.check_output([*cutting, "--json"]))
    row("Llama-126: `cost`, process", cost, "`info`", info, "")
    above = f"{cut['bottleneck'] / cut['lower_bound'] - 1:.2%} above its bound"
    row("Llama-126: `stages -k 16`, process", stages, "`info`", info, above)


def main() -> None:
    # PyTorch cannot open a Llama until the type of its result is registered.
    importlib.import_module("transformers.modeling_outputs")
    print("| Task | fxpart, ms | Peer | Peer, ms | Ratio | Answers |\n|---|--:|---|--:|--:|---|")
    large = model("llama126.default-core")
    bench_reachability(large, bench_opening(large))
    bench_start()
    bench_weights()
    bench_chain()
    llama = model("llama32.default")
    module = torch.export.load(llama).graph_module
    bench_patterns(llama, module)
    bench_split(llama, module)
    bench_large_split()
    bench_large_costs()


if __name__ == "__main__":
    main()

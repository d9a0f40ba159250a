"""Times fxpart.fx beside PyTorch and torchao on live graphs, checks that the answers agree, and prints a table.

Every time of fxpart's includes reading the live graph, unless its row says "snapshot". Each is the least CPU time of
200 runs, or of as many as fit in two seconds. It needs PyTorch, and the package on PYTHONPATH.
"""

import gc
import itertools
import time
import warnings
from collections.abc import Callable, Iterable
from typing import Any

import fxpart.fx
import torch
from export_models import llama, vision
from torch import nn
from torch.fx.passes.infra.partitioner import CapabilityBasedPartitioner
from torch.fx.passes.operator_support import create_op_support
from torch.fx.passes.utils.source_matcher_utils import check_subgraphs_connected, get_source_partitions
from torchao.quantization.pt2e.graph_utils import find_sequential_partitions


def least_seconds(*actions: Callable[[], Any]) -> list[tuple[float, Any]]:
    """Each action's least time, and its result. They take turns, so that a busy moment slows all alike."""
    samples: list[list[float]] = [[] for _ in actions]
    results: list[Any] = [None for _ in actions]
    for _turn in range(20):
        for index, action in enumerate(actions):
            for _ in range(10):
                if sum(samples[index]) < 2:
                    start = time.process_time()
                    results[index] = action()
                    samples[index].append(time.process_time() - start)
    return [(min(seconds), result) for seconds, result in zip(samples, results, strict=True)]


def outputs(partitions: Iterable[Any]) -> list[list[str]]:
    return [sorted(node.name for node in partition.output_nodes) for partition in partitions]


def compare(
    task: str, theirs: Callable[[], Any], ours: dict[str, Callable[[], Any]], gist: Callable[[Any], Any]
) -> None:
    """`gist` reduces an answer to the list that both must agree on."""
    (slow, expected), *timings = least_seconds(theirs, *ours.values())
    for variant, (fast, found) in zip(ours, timings, strict=True):
        if gist(found) != gist(expected):
            raise SystemExit(f"{task}{variant}: the answers differ")
        ratio = f"{slow / fast:,.0f}×" if slow > 10 * fast else f"{slow / fast:.2f}×"
        print(f"| {task}{variant} | {slow * 1e3:,.2f} ms | {fast * 1e3:,.2f} ms | {ratio} | {len(gist(found))} |")


def bench_chains(name: str, module: Any, types: list[Any]) -> None:
    compare(
        f"{name}: chains of {', '.join(kind.__name__ for kind in types)}",
        lambda: find_sequential_partitions(module, types),
        {"": lambda: fxpart.fx.find_sequential_partitions(module, types)},
        lambda chains: sorted(map(outputs, chains)),
    )


def bench_connected(name: str, graph: Any, first: type, second: type) -> None:
    found = get_source_partitions(graph, [first, second])
    pairs = list(itertools.product(found[first], found[second]))

    def connected(check: Callable[[Any, Any], bool]) -> list[int]:
        return [index for index, (a, b) in enumerate(pairs) if check(a, b)]

    compare(
        f"{name}: `check_subgraphs_connected` of each {first.__name__} and {second.__name__}",
        lambda: connected(check_subgraphs_connected),
        {"": lambda: connected(fxpart.fx.check_subgraphs_connected)},
        list,
    )


def bench_split(name: str, module: Any) -> None:
    attention = torch.ops.aten.scaled_dot_product_attention.default
    support = create_op_support(lambda _, node: node.op == "call_function" and node.target is not attention)
    compare(
        f"{name}: split without attention",
        lambda: CapabilityBasedPartitioner(module, support, True).propose_partitions(),
        {"": lambda: fxpart.fx.CapabilityBasedPartitioner(module, support, True).propose_partitions()},
        lambda partitions: range(len(partitions)),
    )


def bench_partitions(name: str, graph: Any, source: type) -> None:
    snapshot = fxpart.fx.Snapshot(graph)
    compare(
        f"{name}: one `get_source_partitions` of {source.__name__}",
        lambda: get_source_partitions(graph, [source]),
        {
            "": lambda: fxpart.fx.get_source_partitions(graph, [source]),
            ", snapshot": lambda: fxpart.fx.get_source_partitions(snapshot, [source]),
        },
        lambda found: sorted(outputs(found[source])),
    )


def main() -> None:
    warnings.simplefilter("ignore")
    densenet, decoder = vision("densenet201", strict=True).module(), llama(32)
    # Otherwise either side may be charged for a pass of the collector over all of PyTorch.
    gc.collect()
    gc.freeze()
    print("| Task | Upstream | fxpart | Speed-up | Results |\n|---|---:|---:|---:|---:|")
    bench_chains("DenseNet-201", densenet, [nn.Conv2d, nn.BatchNorm2d, nn.ReLU])
    bench_chains("DenseNet-201", densenet, [nn.BatchNorm2d, nn.ReLU])
    bench_chains("DenseNet-201", densenet, [nn.AdaptiveAvgPool2d, nn.Linear])
    bench_connected("DenseNet-201", densenet.graph, nn.BatchNorm2d, nn.ReLU)
    bench_split("Llama-32", decoder.graph_module)
    bench_partitions("DenseNet-201, strict", densenet.graph, nn.Conv2d)
    bench_partitions("DenseNet-201, strict", densenet.graph, nn.Linear)
    bench_partitions("Llama-32, non-strict", decoder.graph, nn.Linear)


if __name__ == "__main__":
    main()

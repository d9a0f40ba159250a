"""Times questions that are quadratic unless care is taken, on two sizes of graph, and prints a Markdown table.

growth.py TOOLS_FOLDER [NODES [WORD]]

The larger graph has NODES nodes, and the smaller a tenth. WORD picks the cases whose title has it.
"""

import json
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import shapes

# A callable gives, for a size, either more words or the contents of a JSON file.
Word = str | Callable[[int], object]


def sources(spelling: str) -> Word:
    return lambda size: [word for i in range(size // 20) for word in ("-s", spelling.format(i))]


def class_rules(size: int) -> object:
    return {"names": [{"from": f"m.Class{i}", "to": "nn.Linear"} for i in range(size // 2)]}


def prefix_rules(size: int) -> object:
    return {"prefixes": [{"from": f"package{i}", "to": "m"} for i in range(size // 2)]}


def scoped_rules(size: int) -> object:
    return {"names": [{"from": "aten.neg", "to": "aten.abs", "scope": [f"layers.{i}"]} for i in range(size // 2)]}


def pattern_for_each_operator(size: int) -> object:
    return {"patterns": [{"name": f"p{i}", "pattern": f"aten.op{i}(relu(x))"} for i in range(size // 20)]}


CASES: list[tuple[str, str, list[Word]]] = [
    ("Many classes", "classes", ["sources"]),
    ("Many classes, as a tree", "classes", ["modules", "--functions"]),
    ("Many classes, in the viewer", "classes", ["view", "-o", "-"]),
    ("Many classes of one name", "namesakes", ["sources"]),
    ("Many operators", "operators", ["sources"]),
    ("Many operators, compared", "operators", ["diff", "FILE"]),
    ("Many operators, in the viewer", "operators", ["view", "-o", "-"]),
    ("Many classes asked for", "classes", ["partitions", sources("Class{}")]),
    ("Many operators asked for", "operators", ["sites", sources("aten.op{}")]),
    ("Many sources drawn", "classes", ["draw", sources("Class{}")]),
    ("Many sources in the viewer", "classes", ["view", "-o", "-", sources("Class{}")]),
    ("A source that finds nothing", "classes", ["partitions", "-s", "nn.Linear"]),
    ("Many sources that find nothing", "classes", ["partitions", sources("Absent{}")]),
    ("Many rules for names", "classes", ["partitions", "-s", "nn.Linear", "--rules", class_rules]),
    ("Many rules for prefixes", "namesakes", ["sources", "--rules", prefix_rules]),
    ("Many rules with scopes", "classes", ["partitions", "-s", "aten.abs", "--rules", scoped_rules]),
    ("Many patterns in a preset", "operators", ["quant", "--preset", pattern_for_each_operator]),
    ("Many nested graphs", "nested", ["partitions", "-s", "Model", "-s", "relu"]),
    ("Many nested graphs, in the viewer", "nested", ["view", "-o", "-", "-s", "Model"]),
    ("Many nested graphs, drawn", "nested", ["draw", "-s", "relu"]),
    ("A star that misses", "classes", ["match", "relu(relu|neg*(sin(x)))"]),
    ("A star that misses, in the viewer", "classes", ["view", "-o", "-", "--pattern", "relu(relu|neg*(sin(x)))"]),
    ("A star that misses from many branches", "comb", ["match", "relu(alias*(sin(x)))"]),
    ("A star that misses along a residual stream", "diamonds", ["match", "add|relu|tanh*(sin(x))"]),
    ("A star whose values escape", "comb", ["match", "relu(alias*(x))"]),
    ("A star that misses since its values escape", "comb", ["match", "sin(alias(alias*(x)))"]),
    ("A star that matches", "classes", ["match", "relu(relu|neg*(x))"]),
    ("Matches that span the graph", "caches", ["match", "copy_(c, relu(x))", "--allow-escapes"]),
    ("Chains that span the graph", "caches", ["sequence", "neg", "copy", "--fusible"]),
    ("Matches along long edges", "tangle", ["match", "maximum(maximum(a, b), maximum(c, d))", "--allow-escapes"]),
    ("Long matches that are not convex", "skips", ["match", "add(relu(x), _)", "--allow-escapes"]),
    ("Matches that share a node", "readers", ["match", "relu(neg(x))", "--allow-escapes"]),
    ("Chains that share a node", "readers", ["sequence", "neg", "relu", "--fusible"]),
    ("A wide call, compared", "cat", ["diff", "FILE"]),
    ("A wide call, in the viewer", "cat", ["view", "-o", "-", "--pattern", "cat([relu|tanh(_)...])"]),
    ("Many readers, drawn", "readers", ["draw", "-s", "relu"]),
    ("Many readers, in the viewer", "readers", ["view", "-o", "-", "--pattern", "relu(neg(x))"]),
    ("Chains through a long run of views", "comb", ["sequence", "alias", "sin", "--through", "views"]),
]


def command_line(words: list[Word], graph: Path, size: int) -> list[str]:
    expanded: list[str] = []
    for word in words:
        value = word if isinstance(word, str) else word(size)
        if isinstance(value, str):
            expanded.append(str(graph) if value == "FILE" else value)
        elif isinstance(value, list):
            expanded += value
        else:
            option = graph.with_name("option.json")
            option.write_text(json.dumps(value))
            expanded.append(str(option))
    return [expanded[0], str(graph), *expanded[1:]]


def processor_seconds(command: list[str]) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def bench(tools: Path, nodes: int, word: str, folder: Path) -> None:
    print(f"| Case | Shape | Command | Seconds at {nodes:,} nodes | Ratio to a tenth |\n|---|---|---|--:|--:|")
    for title, shape, words in CASES:
        if word not in title:
            continue
        seconds = []
        for size in (nodes // 10, nodes):
            graph = shapes.write(shape, size, folder / "graph.json")
            seconds.append(processor_seconds([str(tools / "fxpart"), *command_line(words, graph, size)]))
        print(f"| {title} | `{shape}` | `{words[0]}` | {seconds[1]:.2f} | {seconds[1] / seconds[0]:.1f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        largest = int(sys.argv[2]) if len(sys.argv) > 2 else 100_000
        bench(Path(sys.argv[1]), largest, " ".join(sys.argv[3:]), Path(temporary))

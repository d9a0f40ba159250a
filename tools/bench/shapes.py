"""Writes graph JSON in hard shapes: shapes.py SHAPE NODES FILE"""

import json
import random
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

VALUE = '"value":{"dtype":"float32","shape":[1,64]}'
TRACE = json.dumps('File "model.py", line 7, in forward\n    x = layer(x)')
ROOT_MODULE = '["r","","m.Model"]'


def read(*names: str) -> str:
    return ",".join(f'{{"node":"{name}"}}' for name in names)


def placeholder(name: str, state: str = "") -> str:
    kind = f',"state":{{"kind":"parameter","name":"{state}"}}' if state else ""
    return f'{{"name":"{name}","op":"placeholder",{VALUE}{kind}}}'


def call(name: str, op: str, args: str, module: str = "", layer: str = "") -> str:
    """`op` is an ATen operator, with its overload unless that is the default."""
    target = op if "." in op else op + ".default"
    inner = f',["{module}","{module}","{layer}"]' if module else ""
    meta = f'"torch_fn":["{name}","function.{op.split(".")[0]}"],"nn_module_stack":[{ROOT_MODULE}{inner}]'
    head = f'"name":"{name}","op":"call_function","target":"aten.{target}"'
    return f'{{{head},"args":[{args}],{VALUE},"meta":{{{meta},"stack_trace":{TRACE}}}}}'


def output(*names: str) -> str:
    return f'{{"name":"output","op":"output","args":[[{read(*names)}]]}}'


def blocks(size: int) -> Iterator[str]:
    """Like a real model: residual blocks with a weight, an in-place activation and a normalization."""
    last = "x"
    for i in range(size // 5):
        yield placeholder(f"w{i}", f"layers.{i}.fc.weight")
        yield call(f"a{i}", "linear", read(last, f"w{i}"), f"layers.{i}.fc", "torch.nn.Linear")
        yield call(f"b{i}", "relu_", read(f"a{i}"), f"layers.{i}.act", "torch.nn.ReLU")
        yield call(f"c{i}", "add.Tensor", read(f"b{i}", last), f"layers.{i}", "m.Block")
        yield call(last := f"d{i}", "tanh", read(f"c{i}"), f"layers.{i}", "m.Block")
    yield output(last)


def chain(size: int, module: str = "", operators: tuple[str, ...] = ("relu", "neg", "tanh")) -> Iterator[str]:
    for i in range(size):
        yield call(f"n{i}", operators[i % len(operators)], read(f"n{i - 1}" if i else "x"), module, "m.Block")
    yield output(f"n{size - 1}")


def readers(size: int) -> Iterator[str]:
    yield call("hub", "neg", read("x"))
    for i in range(size):
        yield call(f"n{i}", "relu" if i % 2 else "tanh", read("hub"))
    yield output(*(f"n{i}" for i in range(size)))


def cat(size: int) -> Iterator[str]:
    for i in range(size):
        yield call(f"n{i}", "relu" if i % 2 else "tanh", read("x"))
    yield call("all", "cat", f"[{read(*(f'n{i}' for i in range(size)))}]")
    yield output("all")


def diamonds(size: int) -> Iterator[str]:
    last = "x"
    for i in range(size // 3):
        yield call(f"l{i}", "relu", read(last))
        yield call(f"r{i}", "tanh", read(last))
        yield call(last := f"j{i}", "add.Tensor", read(f"l{i}", f"r{i}"))
    yield output(last)


def nested(size: int) -> Iterator[str]:
    last = "x"
    for i in range(size // 8):
        yield f'{{"name":"g{i}","op":"get_attr","target":"body{i}"}}'
        target = '"op":"call_function","target":"higher_order.wrap_with_set_grad_enabled"'
        yield f'{{"name":"w{i}",{target},"args":[false,{read(f"g{i}", last)}]}}'
        last = f"v{i}"
        yield f'{{"name":"{last}","op":"call_function","target":"operator.getitem","args":[{read(f"w{i}")},0],{VALUE}}}'
    yield output(last)


def classes(size: int, spelling: str = "m.Class{}") -> Iterator[str]:
    """A chain in which each pair of calls is a module of its own class."""
    last = "x"
    for i in range(size // 2):
        yield call(f"a{i}", "neg", read(last), f"layers.{i}", spelling.format(i))
        yield call(last := f"b{i}", "relu", read(f"a{i}"), f"layers.{i}", spelling.format(i))
    yield output(last)


def distinct_operators(size: int) -> Iterator[str]:
    last = "x"
    for i in range(size // 2):
        yield call(f"a{i}", f"op{i}", read(last))
        yield call(last := f"b{i}", "relu", read(f"a{i}"))
    yield output(last)


def comb(size: int) -> Iterator[str]:
    """A chain of views, each with a reader of its own."""
    for i in range(size // 2):
        yield call(f"v{i}", "alias", read(f"v{i - 1}" if i else "x"))
        yield call(f"r{i}", "relu", read(f"v{i}"))
    yield call("last", "sin", read(f"v{size // 2 - 1}"))
    yield output("last")


def caches(size: int) -> Iterator[str]:
    """Each layer reads a cache, and all caches are written at the end."""
    last, layers = "x", range(size // 7)
    for i in layers:
        yield placeholder(f"c{i}")
        yield call(f"m{i}", "maximum", read(last, f"c{i}"))
        yield call(f"r{i}", "relu", read(f"m{i}"))
        yield call(f"n{i}", "neg", read(f"m{i}"))
        yield call(last := f"t{i}", "tanh", read(f"r{i}"))
    for i in layers:
        yield call(f"w{i}", "copy_", read(f"c{i}", f"r{i}"))
        yield call(f"u{i}", "copy", read("x", f"n{i}"))
    yield output(last)


def tangle(size: int) -> Iterator[str]:
    """Each call reads a recent node, and half of them also read any earlier one."""
    draw, made = random.Random(1), ["x"]
    for i in range(size):
        near = draw.choice(made[-30:])
        is_binary = draw.random() < 0.5
        yield (
            call(f"n{i}", "maximum", read(near, draw.choice(made))) if is_binary else call(f"n{i}", "relu", read(near))
        )
        made.append(f"n{i}")
    yield output(made[-1])


def skips(size: int) -> Iterator[str]:
    """Like a U-Net: a chain whose second half adds the results of the first, in reverse."""
    last, depth = "x", size // 3
    for i in range(depth):
        yield call(f"d{i}", "relu", read(last))
        yield call(last := f"e{i}", "tanh", read(f"d{i}"))
    for i in reversed(range(depth)):
        yield call(f"u{i}", "add.Tensor", read(f"d{i}", last))
        last = f"u{i}"
    yield output(last)


SHAPES: dict[str, Callable[[int], Iterator[str]]] = {
    "blocks": blocks,
    "chain": chain,
    "readers": readers,
    "cat": cat,
    "partition": lambda size: chain(size, "layers.0"),
    "writes": lambda size: chain(size, operators=("relu_", "alias", "tanh_")),
    "diamonds": diamonds,
    "nested": nested,
    "classes": classes,
    "namesakes": lambda size: classes(size, "package{}.Block"),
    "operators": distinct_operators,
    "comb": comb,
    "caches": caches,
    "tangle": tangle,
    "skips": skips,
}


def questions(file: Path) -> list[list[str]]:
    """Every command but draw and view, with arguments that suit each shape."""
    partitions = file.with_name("partitions.json")
    partitions.write_text("[]")
    asked = [
        ["info"],
        ["nodes"],
        ["sources"],
        ["partitions", "-s", "Model", "-s", "Block", "-s", "relu"],
        ["connected", "--from", "x", "--to", "output"],
        ["sequence", "relu", "add", "--fusible"],
        ["match", "add|neg|cat(relu|tanh(a))"],
        ["quant", "--preset", "xnnpack"],
        ["effects"],
        ["split", "--unsupported", "tanh"],
        ["cost"],
        ["stages", "-k", "16", "--balance", "other"],
        ["validate", "--partitions", str(partitions)],
        ["extract", "-s", "Model", "--index", "0"],
        ["convert"],
        ["sites", "-s", "relu"],
        ["modules"],
        ["diff", str(file)],
    ]
    return [[command, str(file), *rest] for command, *rest in asked]


def write(shape: str, size: int, file: Path) -> Path:
    """The graph has about `size` nodes, among them the input `x` and the node `output`."""
    with file.open("w") as text:
        text.write('{"format":"fxpart.graph","version":1,"nodes":[\n' + placeholder("x"))
        text.writelines(",\n" + node for node in SHAPES[shape](size))
        body = '{"nodes":[' + ",".join([placeholder("x"), *chain(3)]) + "]}"
        bodies = [f'"body{i}":{body}' for i in range(size // 8)] if shape == "nested" else []
        text.write('],"graphs":{' + ",\n".join(bodies) + "}}\n")
    return file


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))

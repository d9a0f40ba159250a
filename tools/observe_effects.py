"""Writes the tables of what PyTorch's callables do, by running them. It needs the fxpart package, and takes minutes.

src/ops/effects.txt            what each callable writes, aliases and draws (format: src/ops/observed.hpp)
src/graph/tensor_results.txt   the names whose result is one tensor, so that a `getitem` of it is indexing
"""

import contextlib
import inspect
import itertools
import logging
import pydoc
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import generate_tables
import torch
import torch_samples
from fxpart._live_effects import layer_settings
from fxpart._options import qualified_name
from fxpart._watch import Seen, storages_in, tensors_in, watch
from table_files import merge_table, source_folder
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from torch_samples import Call

# The parameters that may turn an effect off, each with a value that turns it on. One stays a condition of the effect
# unless a call shows the effect with the parameter off.
SWITCHES: dict[str, Any] = {"inplace": True, "training": True, "use_input_stats": True, "max_norm": 0.1}
SWITCHES |= {"track_running_stats": True, "train": True, "p": 0.5, "dropout": 0.5, "dropout_p": 0.5}
WRITE_SWITCHES = ("inplace", "training", "use_input_stats", "max_norm", "track_running_stats")
DRAW_SWITCHES = ("training", "train", "p", "dropout", "dropout_p")
# The words that narrow an effect, each with the start of that effect's words.
CONDITIONS = {"write_if": "write", "draw_if": "draw", "alias_if_alone": "alias", "alias_unless_drawn": "alias"}
PLAIN = (bool, int, float, complex, str, torch.dtype, torch.device, torch.layout, torch.qscheme)
OWN_STATE = -1
"""The position that stands for a layer's parameters and buffers."""


@dataclass(frozen=True)
class Switch:
    position: int | None
    is_on_by_default: bool


@dataclass
class Facts:
    switches: dict[str, Switch] = field(default_factory=dict)
    writes: set[int] = field(default_factory=set)
    aliases: set[int] = field(default_factory=set)
    draws: bool = False
    results_alias: bool = False
    results: set[str] = field(default_factory=set)
    """Of `tensor`, `tuple` and `other`."""
    writes_despite: set[str] = field(default_factory=set)
    draws_despite: set[str] = field(default_factory=set)
    aliases_while_drawing: bool = False
    aliases_among_several: bool = False
    fakes_hide_alias: bool = False

    def add(self, other: "Facts") -> None:
        for name, value in vars(other).items():
            setattr(self, name, value | getattr(self, name))


@cache
def overloads_of(packet: str) -> list[Any]:
    """The dispatcher's overloads of an operator such as `aten.add`."""
    space, name = packet.split(".")
    found: Any = getattr(getattr(torch.ops, space), name, None)
    overloads = [getattr(found, overload) for overload in found.overloads()] if hasattr(found, "overloads") else []
    return [overload for overload in overloads if torch._C._dispatch_has_kernel(overload.name())]


def is_switch(name: str, owner: str) -> bool:
    return name in SWITCHES and (name != "p" or "dropout" in owner.lower())


@cache
def operator_switches(packet: str) -> dict[str, Switch]:
    """A parameter whose position differs between overloads can only be told by its keyword."""
    found = defaultdict(set)
    for overload in overloads_of(packet):
        for position, argument in enumerate(overload._schema.arguments):
            if is_switch(argument.name, packet):
                is_on = not argument.has_default_value() or bool(argument.default_value)
                found[argument.name].add(Switch(position, is_on))
    return {name: forms.pop() if len(forms) == 1 else Switch(None, True) for name, forms in found.items()}


def key_of(call: Call) -> str:
    """Methods and functions that are written in C share their bare name, since they run the same operator."""
    if call.op == "call_module":
        return f"nn.{type(call.target).__name__}"
    if call.op == "call_method":
        return str(call.target)
    if call.target is getattr:
        return f".{call.args[1]}"
    name = qualified_name(call.target)
    if name.startswith("_operator."):
        return name[1:]
    return str(call.target.__name__) if inspect.isbuiltin(call.target) else name


@cache
def parameters_of(function: Any) -> list[inspect.Parameter]:
    is_python = inspect.isfunction(inspect.unwrap(function))
    return list(inspect.signature(function).parameters.values()) if is_python else []


def switches_of(call: Call, key: str) -> dict[str, Switch]:
    if call.op == "call_module":
        names = [name for name in SWITCHES if is_switch(name, key) and hasattr(call.target, name)]
        names = [name for name in names if not callable(getattr(call.target, name))]
        if "training" not in layer_settings(deepcopy(call.target).eval()):
            names.remove("training")
        return {name: Switch(None, name not in ("inplace", "max_norm")) for name in names}
    if "." not in key:
        return operator_switches(f"aten.{key}")
    parameters = enumerate(parameters_of(call.target))
    return {p.name: Switch(position, bool(p.default)) for position, p in parameters if is_switch(p.name, key)}


def switched_off(switches: dict[str, Switch], args: tuple[Any, ...], kwargs: dict[str, Any]) -> set[str]:
    off = set()
    for name, switch in switches.items():
        value = (
            args[switch.position] if switch.position is not None and switch.position < len(args) else kwargs.get(name)
        )
        if not switch.is_on_by_default if value is None else isinstance(value, int | float) and not value:
            off.add(name)
    return off


def variations(call: Call, switches: dict[str, Switch]) -> Iterator[Call]:
    """The call, and the call with its switches set in every way."""
    yield call
    # Without running statistics, PyTorch's native batch norm crashes in evaluation.
    if "native_batch_norm" in key_of(call) and any(argument is None for argument in call.args):
        return
    for choice in itertools.product((True, False), repeat=len(switches)) if switches else ():
        args, kwargs = list(call.args), dict(call.kwargs)
        target = deepcopy(call.target) if call.op == "call_module" else call.target
        for (name, switch), is_on in zip(switches.items(), choice, strict=True):
            value = SWITCHES[name] if is_on else None if name == "max_norm" else type(SWITCHES[name])()
            if call.op == "call_module":
                set_throughout(target, name, value)
            elif switch.position is not None and switch.position < len(args):
                args[switch.position] = value
            else:
                kwargs[name] = value
        yield Call(call.op, target, tuple(args), kwargs)


def set_throughout(layer: torch.nn.Module, name: str, value: object) -> None:
    """ModuleInfo's samples turn the dropout of inner layers off, so this also turns that on."""
    for part in layer.modules():
        if hasattr(part, name) and not isinstance(getattr(part, name), torch.nn.Module):
            setattr(part, name, value)
        if part is not layer and isinstance(part, torch.nn.Dropout):
            part.p = 0.5


def is_plain(value: object) -> bool:
    """Whether a value is made of tensors and of what can hold none."""
    if isinstance(value, list | tuple):
        return all(map(is_plain, value))
    return value is None or isinstance(value, (torch.Tensor, *PLAIN))


def facts_of(seen: Seen, values: dict[int, Any], off: set[str]) -> Facts:
    """What one call showed. `values` are its arguments by position."""
    writes = {list(values)[index] for index in seen.written}
    results = [set(storages_in(tensor)) for tensor in tensors_in(seen.result)]
    returned = set().union(*results)
    aliases = {position for position, value in values.items() if returned & set(storages_in(value))}
    if not is_plain(seen.result):
        aliases.add(0)
    # A call that writes its first argument is taken to return it, so that needs no fact of its own.
    aliases -= writes & {0}
    is_tuple = isinstance(seen.result, list | tuple)
    return Facts(
        writes=writes,
        aliases=aliases,
        draws=seen.draws,
        results_alias=not aliases and sum(map(len, results)) > len(returned),
        results={"tensor" if torch.is_tensor(seen.result) else "tuple" if is_tuple else "other"},
        writes_despite=off if writes else set(),
        draws_despite=off if seen.draws else set(),
        aliases_while_drawing=bool(aliases) and not off & set(DRAW_SWITCHES),
        aliases_among_several=bool(aliases) and len(tensors_in(list(values.values()))) > 1,
    )


def is_fresh_on_fakes(call: Call) -> bool:
    """Whether the result aliases no argument when the call runs as Dynamo runs it, to make its example values."""
    # Only the examples of ordinary tensors are ever consulted.
    if any(x.layout != torch.strided or x.is_quantized for x in tensors_in([call.args, call.kwargs])):
        return False
    with (
        contextlib.suppress(Exception),
        FakeTensorMode(allow_fallback_kernels=False) as mode,
        enable_python_dispatcher(),
    ):
        args, kwargs = tree_map_only(torch.Tensor, mode.from_tensor, (call.args, call.kwargs))
        result = call._replace(args=args, kwargs=kwargs).run()
        return bool(tensors_in(result)) and not set(storages_in(result)) & set(storages_in([args, kwargs]))
    return False


class Observer(TorchDispatchMode):  # type: ignore[misc]
    """Collects the facts of the calls that it is given, and of the operators that those run."""

    def __init__(self) -> None:
        super().__init__()
        self.facts: dict[str, Facts] = defaultdict(Facts)
        self.ran_random_operator = False

    def observe(self, given: Call) -> None:
        key = key_of(given)
        switches = switches_of(given, key)
        for call in variations(given, switches):
            # PyTorch refuses some settings of the switches, and some samples.
            with contextlib.suppress(Exception):
                if call.kwargs.get("out") is None:
                    self.observe_callable(key, call.copy(), switches)

    def observe_callable(self, key: str, call: Call, switches: dict[str, Switch]) -> None:
        values = dict(enumerate(call.args))
        names = [parameter.name for parameter in parameters_of(call.target)] if call.op == "call_function" else []
        for index, (name, value) in enumerate(call.kwargs.items()):
            values[names.index(name) if name in names else len(names) + len(call.args) + index] = value
        settings = call.kwargs
        if call.op == "call_module":
            values[OWN_STATE] = [*call.target.parameters(), *call.target.buffers()]
            settings = layer_settings(call.target)
        again, faked = call.copy(), call.copy()
        seen = watch(call.run, list(values.values()))
        # Below autograd, a mode sees composite operators before they decompose.
        self.ran_random_operator = False
        with contextlib.suppress(Exception), torch._C._AutoDispatchBelowAutograd(), self:
            again.run()
        # RReLU draws only for negative elements, which a sample may lack.
        seen = seen._replace(draws=seen.draws or self.ran_random_operator)
        facts = facts_of(seen, values, switched_off(switches, call.args, settings))
        facts.switches = switches
        facts.fakes_hide_alias = bool(facts.aliases) and call.op != "call_module" and is_fresh_on_fakes(faked)
        self.facts[key].add(facts)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        parameters = op._schema.arguments
        named = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | (kwargs or {})
        values = {position: named[p.name] for position, p in enumerate(parameters) if p.name in named}
        storages = [storage for value in values.values() for storage in storages_in(value)]
        seen = watch(lambda: op(*args, **kwargs or {}), list(values.values()))
        packet = str(op.overloadpacket)
        off = switched_off(operator_switches(packet), (), named)
        self.ran_random_operator |= torch.Tag.nondeterministic_seeded in op.tags and not off & set(DRAW_SWITCHES)
        # Arguments that share storage would each seem to have the other's effects.
        if len(storages) == len(set(storages)):
            facts = facts_of(seen, values, off)
            annotated = {position for position, parameter in enumerate(parameters) if parameter.alias_info}
            facts.writes -= {position for position in annotated if parameters[position].alias_info.is_write}
            facts.aliases -= annotated
            facts.results_alias &= not annotated
            self.facts[packet].add(facts)
        if is_composite(op) and not seen.written:
            with contextlib.suppress(Exception), self:
                op.decompose(*args, **kwargs or {})
        return seen.result


def is_composite(overload: Any) -> bool:
    return bool(torch._C._dispatch_has_kernel_for_dispatch_key(overload.name(), "CompositeImplicitAutograd"))


def tensor_positions(overload: Any) -> set[int]:
    return {position for position, p in enumerate(overload._schema.arguments) if "Tensor" in str(p.type)}


def undeclared_facts(packet: str, observed: Facts | None) -> Facts:
    """What an operator may do beyond its schemas. PyTorch does not hold a composite operator to them."""
    facts = Facts(switches=operator_switches(packet))
    facts.add(observed or Facts())
    for overload in overloads_of(packet):
        facts.draws |= torch.Tag.nondeterministic_seeded in overload.tags
        is_doubtful = is_composite(overload) or torch.Tag.maybe_aliasing_or_mutating in overload.tags
        returns = overload._schema.returns
        if observed is None and is_doubtful and any("Tensor" in str(r.type) and not r.alias_info for r in returns):
            facts.aliases |= tensor_positions(overload)
            facts.aliases_while_drawing = facts.aliases_among_several = True
        # The batch norms of other devices cannot be run here, and update their statistics as the CPU's does.
        if observed is None and not re.search("backward|functional|_no_", packet):
            parameters = enumerate(overload._schema.arguments)
            facts.writes |= {at for at, p in parameters if p.name.startswith("running_") and not p.alias_info}
    # `x.data = y` leaves both in one storage. No sample calls its operators, and their schemas do not say so.
    if packet in ("aten.set_data", "aten.shallow_copy_data_"):
        facts.aliases |= {0, 1}
    return facts


def declared_facts(packet: str) -> Facts:
    """What the schemas say, for a function or method that may run any overload. `out=` needs no fact."""
    facts = Facts()
    for overload in overloads_of(packet):
        for position, parameter in enumerate(overload._schema.arguments):
            if parameter.alias_info and not parameter.kwarg_only:
                (facts.writes if parameter.alias_info.is_write else facts.aliases).add(position)
        types = [str(result.type) for result in overload._schema.returns]
        is_tuple = len(types) > 1 or any(name.startswith("List") for name in types)
        facts.results.add("tensor" if types == ["Tensor"] else "tuple" if is_tuple else "other")
    facts.aliases_while_drawing = facts.aliases_among_several = bool(facts.aliases)
    return facts


def takes_only_a_list(name: str) -> bool:
    """Whether the only tensors that ATen's operator takes are one list, as with `einsum`."""
    types = [
        str(p.type) for overload in overloads_of(f"aten.{name}") for p in overload._schema.arguments if not p.is_out
    ]
    return {name for name in types if "Tensor" in name} == {"List[Tensor]"}


def parameter_names(key: str, position: int) -> list[str]:
    """The keywords by which the argument at a position may be passed, in any overload."""
    if key.startswith("torch."):
        names = {parameter.name for parameter in parameters_of(pydoc.locate(key))[position : position + 1]}
    else:
        overloads = overloads_of(key if is_packet(key) else f"aten.{key.rpartition('.')[2]}")
        names = {o._schema.arguments[position].name for o in overloads if position in tensor_positions(o)}
    return sorted(names) or ["input"]


def words_of(key: str, facts: Facts) -> list[str]:
    def conditions(word: str, names: tuple[str, ...], refuted: set[str]) -> list[str]:
        kept = [(name, facts.switches[name]) for name in names if name in facts.switches and name not in refuted]
        return [f"{word}:{name}:{'-' if s.position is None else s.position}:{s.is_on_by_default:d}" for name, s in kept]

    words = ["write_state"] if OWN_STATE in facts.writes else []
    words += [f"write:{at}:{name}" for at in sorted(facts.writes - {OWN_STATE}) for name in parameter_names(key, at)]
    if facts.writes:
        words += conditions("write_if", WRITE_SWITCHES, facts.writes_despite)
    # A sample may have too few layers or elements to show that dropout draws.
    draws = facts.draws or bool({"dropout", "dropout_p"} & set(facts.switches))
    draw_conditions = conditions("draw_if", DRAW_SWITCHES, facts.draws_despite) if draws else []
    words += ["draw", *draw_conditions] if draws else []
    if facts.aliases:
        is_variadic = takes_only_a_list(key.rpartition(".")[2])
        words.append("alias_first" if facts.aliases == {0} and not is_variadic else "alias_any")
        words += ["alias_if_alone"] if is_variadic and not facts.aliases_among_several else []
        words += ["alias_unless_drawn"] if draw_conditions and not facts.aliases_while_drawing else []
        words += ["fakes_hide_alias"] if facts.fakes_hide_alias else []
    return words + ["results_alias"] * facts.results_alias


def all_calls() -> Iterator[Call]:
    yield from torch_samples.opinfo_calls([torch.float32], most=40)
    yield from torch_samples.opinfo_calls([torch.int64, torch.bool, torch.complex64], most=6)
    yield from torch_samples.probe_calls("call_method", torch_samples.public_methods())
    yield from torch_samples.probe_calls("call_function", torch_samples.public_functions())
    yield from torch_samples.attribute_calls()
    yield from torch_samples.layer_calls(most=8)
    yield from torch_samples.other_calls()


def is_packet(key: str) -> bool:
    return key.count(".") == 1 and key.partition(".")[0] not in ("", "nn", "operator", "torch")


def tables(observed: dict[str, Facts]) -> tuple[list[str], list[str]]:
    """The lines of effects.txt, and the names that may return one tensor."""
    callables = {key: facts for key, facts in observed.items() if not is_packet(key)}
    lines = []
    for packet in sorted(
        {schema.partition("(")[0].split(".")[0].replace("::", ".") for schema in generate_tables.schemas()}
    ):
        space, name = packet.split(".")
        facts = undeclared_facts(packet, observed.get(packet))
        if words := words_of(packet, facts):
            lines.append(" ".join([packet, *words]))
        if space == "aten":
            facts.add(declared_facts(packet))
            callables.setdefault(name, Facts()).add(facts)
    for name, function in vars(torch.nn.functional).items():
        if inspect.isbuiltin(function) and function.__name__ in callables:
            callables[f"torch.nn.functional.{name}"] = callables[function.__name__]
    results: dict[str, set[str]] = defaultdict(set)
    for key, facts in callables.items():
        # An attribute is None until it holds a tensor, as `grad` is.
        if key not in (".grad", ".grad_fn"):
            lines.append(" ".join([key, *words_of(key, facts), *{"tuple"} & facts.results]))
        results[key.rpartition(".")[2]] |= facts.results
    return lines, [name for name, kinds in results.items() if "tensor" in kinds]


def either_effects(older: str, newer: str) -> str:
    """What a call may do under either release. A condition stays only if every release with the effect has it."""
    sides = [line.split()[1:] for line in (older, newer)]
    words = list(dict.fromkeys(sides[0] + sides[1]))

    def holds(word: str) -> bool:
        effect = CONDITIONS.get(word.partition(":")[0])
        return effect is None or all(word in side for side in sides if any(w.startswith(effect) for w in side))

    if "alias_any" in words and "alias_first" in words:
        words.remove("alias_first")
    return " ".join([older.split()[0], *filter(holds, words)])


def main() -> None:
    source = source_folder(__doc__)
    warnings.simplefilter("ignore")
    logging.disable(logging.ERROR)
    torch.manual_seed(0)
    observer = Observer()
    for call in all_calls():
        observer.observe(call)
    effects, may_return_tensor = tables(observer.facts)
    merged = merge_table(source / "ops/effects.txt", effects, either_effects)
    may_return_tuple = [line.split()[0].rpartition(".")[2] for line in merged if "tuple" in line.split()[1:]]
    merge_table(source / "graph/tensor_results.txt", may_return_tensor, dropped=may_return_tuple)


if __name__ == "__main__":
    main()

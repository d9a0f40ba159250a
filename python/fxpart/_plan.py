"""Runs the steps of a plan in PyTorch."""

import json
import math
import os
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import SYMPY_INTERP
from torch.utils import _pytree as pytree

from ._errors import InputError


def _refuse(file: str, kind: str, place: str, cause: str) -> InputError:
    error = InputError(": ".join(part for part in (file, place, cause) if part))
    error.kind, error.file, error.place, error.cause = kind, file, place, cause
    return error


def _read_plan(file: str) -> dict[str, Any]:
    try:
        with open(file, "rb") as stream:
            plan = json.load(stream)
    except OSError as error:
        raise _refuse(file, "unreadable", "", error.strerror or str(error)) from None
    except ValueError as error:
        raise _refuse(file, "malformed", "", f"malformed JSON: {error}") from None
    if not isinstance(plan, dict) or plan.get("format") != "fxpart.plan":
        raise _refuse(file, "wrong_format", "format", 'expected "fxpart.plan"')
    if plan.get("version") != 1:
        raise _refuse(file, "newer_version", "version", f"this fxpart reads version 1, not {plan.get('version')!r}")

    def names(owner: Any, place: str, known: set[str] | None = None) -> list[str]:
        listed = owner.get(place.rpartition(".")[2]) if isinstance(owner, dict) else None
        if not isinstance(listed, list) or not all(isinstance(name, str) for name in listed):
            raise _refuse(file, "invalid", place, "expected a list of names")
        if known is not None and (unknown := [name for name in listed if name not in known]):
            raise _refuse(file, "invalid", place, f"{unknown[0]!r} is no input, and no earlier step gives it")
        return listed

    known = set(names(plan, "inputs"))
    if not isinstance(plan.get("steps"), list):
        raise _refuse(file, "invalid", "steps", "expected a list")
    for number, step in enumerate(plan["steps"]):
        names(step, f"steps[{number}].inputs", known)
        known.update(names(step, f"steps[{number}].outputs"))
        if not os.path.isfile(os.path.join(os.path.dirname(file), str(step.get("file")))):
            raise _refuse(file, "invalid", f"steps[{number}].file", f"the folder has no file {step.get('file')!r}")
    names(plan, "outputs", known)
    return plan


class _Arguments(dict[str, Any]):
    """The one name that is no argument's is that of `forward`'s `**keywords`."""

    def __init__(self, keywords: dict[str, Any], named: dict[str, Any]) -> None:
        super().__init__(named)
        self._keywords = keywords

    def __missing__(self, name: str) -> dict[str, Any]:
        return self._keywords


class LoadedPlan(torch.nn.Module):  # type: ignore[misc]
    """`steps` holds a module for each step, and any of them may be replaced by one that is called alike."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self.plan = _read_plan(os.path.join(folder, "plan.json"))
        steps = self.plan["steps"]
        self.steps = torch.nn.ModuleList(torch.export.load(os.path.join(folder, s["file"])).module() for s in steps)
        self._in_spec, self._out_spec = (
            pytree.treespec_loads(self.plan[key]) if key in self.plan else None for key in ("in_spec", "out_spec")
        )
        last_use = {name: number for number, step in enumerate(steps) for name in step["inputs"]}
        for name in self.plan["outputs"]:
            last_use.pop(name, None)
        self._last_use = last_use
        self._guards = [(guard, compile(guard, "<guard>", "eval")) for guard in self.plan.get("guards", ())]

    def _check_guards(self, args: tuple[Any, ...], kwargs: dict[str, Any], flat: list[Any]) -> None:
        """A guard calls the arguments `L`, by the names that the model's `forward` has for them."""
        named = dict(zip(self.plan.get("forward_arg_names", ()), args, strict=False))
        # Export spells out `*rest` as `rest_0`, `rest_1` and so on, and a guard may use either form.
        gathered: dict[str, dict[int, Any]] = {}
        for name, value in named.items():
            if (parts := name.rpartition("_"))[2].isdecimal():
                gathered.setdefault(parts[0], {})[int(parts[2])] = value
        arguments = _Arguments(kwargs, {"flat_args": flat, **gathered, **named, **kwargs})
        for guard, code in self._guards:
            if not eval(code, {**SYMPY_INTERP, "math": math, "inf": math.inf, "L": arguments}):
                raise AssertionError(f"Guard failed: {guard}")

    def _flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Any]:
        if self._in_spec is None:
            if kwargs or len(args) != len(self.plan["inputs"]):
                raise TypeError(f"the plan takes these by position: {', '.join(self.plan['inputs'])}")
            return list(args)
        try:
            # This takes the members of each dictionary by key, in whatever order they come.
            return list(self._in_spec.flatten_up_to((args, kwargs)))
        except ValueError as error:
            raise TypeError(f"the arguments are not laid out as they were at export: {error}") from None

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        flat = self._flatten(args, kwargs)
        self._check_guards(args, kwargs, flat)
        values = dict(zip(self.plan["inputs"], flat, strict=True))
        for number, (step, module) in enumerate(zip(self.plan["steps"], self.steps, strict=True)):
            values.update(zip(step["outputs"], module(*(values[name] for name in step["inputs"])), strict=True))
            for name in step["inputs"]:
                if self._last_use.get(name) == number:
                    del values[name]
        results = [values[name] for name in self.plan["outputs"]]
        return tuple(results) if self._out_spec is None else pytree.tree_unflatten(results, self._out_spec)

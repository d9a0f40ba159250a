"""Runs a call, and sees what it writes, what its results alias, and whether it draws or switches a mode."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch._C import _functorch
from torch.utils._python_dispatch import _disable_current_modes, is_traceable_wrapper_subclass


@contextmanager
def unobserved() -> Iterator[None]:
    """Hides the watcher's own operations from the modes and transforms of the program that it watches."""
    with torch._C.DisableTorchFunction(), torch._C._DisableFuncTorch(), _disable_current_modes(), torch.no_grad():
        yield


def tensors_in(value: object) -> list[torch.Tensor]:
    """The tensors in a value, at any depth of lists, tuples and dictionaries."""
    if isinstance(value, torch.Tensor):
        return [value]
    items = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return [tensor for item in items for tensor in tensors_in(item)]


def _dense_parts(tensor: torch.Tensor) -> list[torch.Tensor]:
    """The ordinary tensors that hold the elements of a tensor of any kind."""
    if _functorch.is_functorch_wrapped_tensor(tensor):
        return _dense_parts(_functorch.get_unwrapped(tensor))
    if is_traceable_wrapper_subclass(tensor):
        return [part for name in tensor.__tensor_flatten__()[0] for part in _dense_parts(getattr(tensor, name))]
    if tensor.layout == torch.sparse_coo:
        return [tensor._indices(), tensor._values()]
    if tensor.layout in (torch.sparse_csr, torch.sparse_bsr):
        return [tensor.crow_indices(), tensor.col_indices(), tensor.values()]
    if tensor.layout in (torch.sparse_csc, torch.sparse_bsc):
        return [tensor.ccol_indices(), tensor.row_indices(), tensor.values()]
    return [tensor] if torch._C._has_storage(tensor) and not tensor._is_zerotensor() else []


def _parts_in(value: object) -> list[torch.Tensor]:
    return [part for tensor in tensors_in(value) for part in _dense_parts(tensor)]


def storages_in(value: object) -> dict[int, torch.UntypedStorage]:
    """The storages of a value's elements, by a number that is unique while the storage lives."""
    with unobserved():
        storages = [part.untyped_storage() for part in _parts_in(value) if part.numel()]
    return {storage._cdata: storage for storage in storages}


class _Copy:
    """All that a write could change of a value."""

    def __init__(self, value: object) -> None:
        parts = _parts_in(value)
        # The version also shows a write that leaves the elements as they were.
        self.layouts = [
            (
                part.untyped_storage()._cdata,
                None if part.is_inference() else part._version,
                None if part.is_nested else (part.shape, part.stride(), part.storage_offset()),
                part.requires_grad,
            )
            for part in parts
        ]
        self.contents = [
            torch.empty(0, dtype=torch.uint8, device=part.device).set_(part.untyped_storage()).clone()
            for part in parts
            if not part.is_meta
        ]

    def differs_from(self, other: _Copy) -> bool:
        return self.layouts != other.layouts or not all(map(torch.equal, self.contents, other.contents))


def _random_states() -> list[torch.Tensor]:
    return [torch.get_rng_state(), *(torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else [])]


def _modes() -> tuple[object, ...]:
    return (
        torch.is_grad_enabled(),
        torch.is_inference_mode_enabled(),
        torch._C._is_fwd_grad_enabled(),
        [(torch.is_autocast_enabled(device), torch.get_autocast_dtype(device)) for device in ("cpu", "cuda")],
        _functorch.maybe_current_level(),
        torch.autograd.forward_ad._current_level,
        torch.are_deterministic_algorithms_enabled(),
        torch.get_default_dtype(),
        torch._C._get_math_sdp_enabled(),
        torch._C._get_flash_sdp_enabled(),
    )


class Seen(NamedTuple):
    result: Any
    written: list[int]
    """The positions of the watched values that changed."""
    draws: bool
    switches_mode: bool


def watch(call: Callable[[], object], values: Sequence[object]) -> Seen:
    """Runs `call`, and compares `values`, the default random generators and the modes before and after."""
    with unobserved():
        copies, states = [_Copy(value) for value in values], _random_states()
    modes = _modes()
    result = call()
    switches_mode = _modes() != modes
    with unobserved():
        written = [position for position, copy in enumerate(copies) if copy.differs_from(_Copy(values[position]))]
        draws = not all(map(torch.equal, states, _random_states()))
    return Seen(result, written, draws, switches_mode)

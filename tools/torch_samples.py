"""Calls of PyTorch's functions, methods, attributes and layers, for seeing what each one does.

They come from PyTorch's own test databases, OpInfo and ModuleInfo, and from probes: short argument lists, tried on
everything public, that tempt a function to hand its input back.
"""

import contextlib
import inspect
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

DTYPES = (
    *(torch.float32, torch.float64, torch.float16, torch.bfloat16, torch.complex32, torch.complex64, torch.complex128),
    *(torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64),
)
SHAPES = ((2, 2), (2,), (), (1, 2, 2), (1, 2, 2, 2), (1, 2, 2, 2, 2))
PACKAGES = (torch, nn.functional, torch.linalg, torch.fft, torch.special)
# These run the autograd engine or Python's own protocols, and are no operation on a tensor.
SKIPPED_METHODS = {"backward", "register_hook", "register_post_accumulate_grad_hook", "__delitem__"}
METHOD_NAMES = {id(method): name for name, method in vars(torch.Tensor).items()}
OPERATOR_TYPES = (torch._ops.OperatorBase, torch._ops.OpOverloadPacket)
CONTAINERS = (nn.Sequential, nn.DataParallel, nn.modules.lazy.LazyModuleMixin)


class Call(NamedTuple):
    op: str
    """`call_function`, `call_method` or `call_module`, as in FX."""
    target: Any
    """A function, a method's name or a layer."""
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def run(self) -> Any:
        if self.op == "call_method":
            return getattr(self.args[0], self.target)(*self.args[1:], **self.kwargs)
        return self.target(*self.args, **self.kwargs)

    def copy(self) -> "Call":
        """The same call, on tensors that share no storage with any other."""
        args, kwargs = tree_map_only(torch.Tensor, _copy_of, (self.args, self.kwargs), is_leaf=_is_size)
        return self._replace(args=args, kwargs=kwargs)

    def works(self) -> bool:
        try:
            return self.copy().run() is not NotImplemented
        except Exception:
            return False


def _is_size(value: object) -> bool:
    return isinstance(value, torch.Size)


def _copy_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().clone()


class _Recorder(TorchFunctionMode):  # type: ignore[misc]
    """OpInfo wraps many functions in lambdas, and this shows the public calls that those make."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: list[Call] = []

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = function.__name__
        if getattr(torch.Tensor, name, None) is not function:
            name = METHOD_NAMES.get(id(function), "")
        if name:
            self.calls.append(Call("call_method", name, tuple(args), kwargs or {}).copy())
        elif not function.__name__.startswith("__") and not isinstance(function, OPERATOR_TYPES):
            self.calls.append(Call("call_function", function, tuple(args), kwargs or {}).copy())
        return function(*args, **kwargs or {})


def _spread(items: Iterable[Any], most: int) -> list[Any]:
    """Up to `most` items, from the whole of the sequence."""
    listed = list(itertools.islice(items, 400))
    return listed[:: -(-len(listed) // most) or 1]


def opinfo_calls(dtypes: Iterable[torch.dtype], most: int) -> Iterator[Call]:
    """Up to `most` samples for each dtype of each OpInfo entry, as a function, a method and in place."""
    from torch.testing._internal.common_methods_invocations import op_db

    for info, dtype in itertools.product(op_db, dtypes):
        if dtype not in info.supported_dtypes("cpu"):
            continue
        variants = [info.op, info.method_variant, info.inplace_variant, *(alias.op for alias in info.aliases)]
        samples = []
        # Some entries make their samples with SciPy.
        with contextlib.suppress(ImportError, NameError):
            samples = _spread(info.sample_inputs("cpu", dtype, set_seed=False), most)
        for sample, variant in itertools.product(samples, filter(None, variants)):
            recorder = _Recorder()
            with contextlib.suppress(Exception):
                call = Call("call_function", variant, (sample.input, *sample.args), sample.kwargs).copy()
                with recorder:
                    call.run()
                yield from recorder.calls


def _tensor(shape: tuple[int, ...], dtype: torch.dtype = torch.float32) -> torch.Tensor:
    if dtype.is_floating_point or dtype.is_complex:
        return (torch.rand(shape) * 0.8 + 0.1).to(dtype)
    return torch.ones(shape, dtype=dtype)


def _argument_lists(most: int) -> Iterator[tuple[Any, ...]]:
    """A tensor, and then up to `most` further arguments."""
    square = _tensor((2, 2))
    quantized = torch.quantize_per_tensor(square, 0.1, 0, torch.quint8)
    layouts = [square.to_sparse(), square.to_sparse_csr(), square.to_sparse_csc(), square.to_mkldnn(), quantized]
    for x in [*map(_tensor, SHAPES), *(_tensor((2, 2), dtype) for dtype in DTYPES[1:]), *layouts]:
        yield (x,)
        yield ([x],)
    for x in [*map(_tensor, SHAPES[:-1]), _tensor((2, 2), torch.int64), _tensor((2, 2), torch.bool)]:
        others = [x.clone(), 0, 1, 0.5, False, [], [0, 0], list(x.shape), x.dtype]
        for count in range(1, 1 + (most if x.dim() == 2 and x.is_floating_point() else 1)):
            yield from ((x, *rest) for rest in itertools.product(others, repeat=count))


def public_methods() -> list[str]:
    """Python's operators count too."""
    operators = {f"__{prefix}{name.strip('_')}__" for name in operator.__all__ for prefix in ("", "r")}
    names = [name for name in dir(torch.Tensor) if not name.startswith("_") or name in operators]
    return [name for name in names if callable(getattr(torch.Tensor, name)) and name not in SKIPPED_METHODS]


def public_attributes() -> list[str]:
    return [
        name for name in dir(torch.Tensor) if not name.startswith("_") and not callable(getattr(torch.Tensor, name))
    ]


def public_functions() -> list[Callable[..., Any]]:
    """Those that work on tensors, and Python's operators."""
    overridable = set(itertools.chain.from_iterable(torch.overrides.get_overridable_functions().values()))
    functions = [
        getattr(operator, name) for name in operator.__all__ if hasattr(torch.Tensor, f"__{name.strip('_')}__")
    ]
    for package in PACKAGES:
        for name, value in vars(package).items():
            if inspect.isroutine(value) and not name.startswith("_"):
                is_operator = inspect.isbuiltin(value) and value.__module__ != "torch._C"
                functions += [value] if is_operator or value in overridable else []
    return [function for function in dict.fromkeys(functions) if function is not operator.delitem]


def probe_calls(op: str, targets: Iterable[Any], most: int = 2) -> Iterator[Call]:
    """The probes that each function or method accepts."""
    argument_lists = list(_argument_lists(most))
    for target in targets:
        calls = (Call(op, target, args, {}) for args in argument_lists)
        yield from (call for call in calls if (op != "call_method" or torch.is_tensor(call.args[0])) and call.works())


def attribute_calls() -> Iterator[Call]:
    for name, x in itertools.product(public_attributes(), [_tensor((2, 2)), _tensor((2, 2), torch.complex64)]):
        if (call := Call("call_function", getattr, (x, name), {})).works():
            yield call


def layer_calls(most: int) -> Iterator[Call]:
    """ModuleInfo's samples, and probes of every layer of `torch.nn`."""
    from torch.testing._internal.common_modules import module_db

    for info in module_db:
        if info.module_cls is getattr(nn, info.module_cls.__name__, None):
            for sample in _spread(info.module_inputs_func(info, "cpu", torch.float32, False, True), most):
                made, called = sample.constructor_input, sample.forward_input
                if called is not None:
                    layer = info.module_cls(*made.args, **made.kwargs)
                    yield Call("call_module", layer, tuple(called.args), called.kwargs)
    settings = [(), (0,), (1,), (2,), (None,), (1, 1), (2, 2), (None, 1), (1, (1, 2)), (2, 2, 1), (0, 0.5)]
    inputs = [(x,) * count for x in [*map(_tensor, SHAPES), _tensor((2, 2), torch.int64)] for count in (1, 2)]
    for cls, setting in itertools.product(vars(nn).values(), settings):
        if inspect.isclass(cls) and issubclass(cls, nn.Module) and not issubclass(cls, CONTAINERS):
            # With its default sizes, one Transformer takes longer to make than all the other layers.
            if cls is nn.Transformer:
                continue
            with contextlib.suppress(Exception):
                layer = cls(*setting)
                yield from (call for args in inputs if (call := Call("call_module", layer, args, {})).works())


def other_calls() -> Iterator[Call]:
    """Common in graphs, but neither in OpInfo nor within reach of the probes."""
    x, scales, zeros = _tensor((2, 2)), _tensor((2,)), torch.zeros(2, dtype=torch.int32)
    image, ones = _tensor((1, 1, 2, 2)), [1, 1]
    for function, *args in (
        (torch.Size, [1]),
        (torch._weight_norm, x, _tensor((2, 1)), 0),
        (torch.fake_quantize_per_tensor_affine, x, 0.1, 0, 0, 255),
        (torch.fake_quantize_per_channel_affine, x, scales, zeros, 0, 0, 255),
        (torch._C._nn._upsample_bilinear2d_aa, image, [2, 2], False, None),
        (torch._C._nn._upsample_bicubic2d_aa, image, [2, 2], False, None),
        (torch._convolution, image, image, None, ones, [0, 0], ones, False, [0, 0], 1, False, False, True, True),
    ):
        yield Call("call_function", function, tuple(args), {})

"""Structural questions about PyTorch FX graphs, with or without PyTorch.

    graph = fxpart.load("model.pt2")
    for partition in fxpart.get_source_partitions(graph, ["nn.Linear"])["nn.Linear"]:
        print(partition.module_path, partition.nodes, partition.params)

Every function also takes a live `torch.fx.Graph`, `GraphModule` or `ExportedProgram`, and then answers with its own
nodes. `fxpart.fx` has PyTorch's and torchao's signatures, and `fxpart.compat` their answers too. `fxpart.quantizer`
has a torchao quantizer, and `fxpart.executorch` a partitioner. Only those four, and `load_plan`, import PyTorch.
"""

# Each module lists its public names in its own `__all__`.
# ruff: noqa: F403

import importlib as _importlib
import typing as _typing

from . import _native
from ._costs import *
from ._errors import *
from ._graph import *
from ._inspection import *
from ._matches import *
from ._options import *
from ._programs import *
from ._results import *
from ._rewrites import *
from ._sources import *
from ._splits import *
from ._stages import *
from ._timing import *

__version__ = _native.version

if _typing.TYPE_CHECKING:
    from . import compat as compat
    from . import executorch as executorch
    from . import fx as fx
    from . import quantizer as quantizer
else:
    __all__ = sorted(name for name in globals() if not name.startswith("_"))

    def __getattr__(name: str) -> object:
        if name in ("compat", "executorch", "fx", "quantizer"):
            return _importlib.import_module(f".{name}", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

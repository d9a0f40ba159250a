"""Writes src/cost/work_kinds.txt: which of ATen's operators only move data, and which do plain arithmetic.

PyTorch's tags settle views, elementwise operators and reductions. Any other operator is run on PyTorch's
OpInfo samples and decomposed as far as it goes, and has the kind of its dearest part. One that reaches a matrix
product, a convolution or an opaque kernel gets no line, so fxpart lists it unless it has a formula.
"""

import contextlib
import warnings
from pathlib import Path
from typing import Any

import torch
from generate_tables import aten_operators
from table_files import merge_table, source_folder
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode
from torch_samples import layer_calls, opinfo_calls

MOVES, ARITHMETIC, UNKNOWN = range(3)
# Kernels that have no tag. Those that decompose do so into index arithmetic, which is not their work.
MOVING_KERNELS = """
    _local_scalar_dense _to_copy _unsafe_index _unsafe_view alias_copy alpha_dropout arange cat clone col2im
    constant_pad_nd copy diag_embed dropout embedding empty empty_like empty_permuted empty_strided eye
    feature_alpha_dropout feature_dropout fill flip full full_like gather im2col index index_copy index_fill index_put
    index_select item lift_fresh lift_fresh_copy masked_scatter masked_select new_empty new_empty_strided new_full
    new_ones new_zeros nonzero nonzero_static ones ones_like pad pixel_shuffle pixel_unshuffle put reflection_pad1d
    reflection_pad2d reflection_pad3d repeat repeat_interleave replication_pad1d replication_pad2d replication_pad3d
    resize roll scalar_tensor scatter select_scatter slice_scatter stack take take_along_dim tril triu type_as
    unsafe_chunk unsafe_split unsafe_split_with_sizes upsample_nearest1d upsample_nearest2d upsample_nearest3d
    _upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d zero zeros zeros_like
    as_strided_scatter diagonal_scatter _unsafe_index_put _index_put_impl one_hot is_nonzero
"""
ARITHMETIC_KERNELS = """
    _adaptive_avg_pool2d _adaptive_avg_pool3d adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d
    adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d _adaptive_avg_pool2d_backward avg_pool2d avg_pool3d
    avg_pool2d_backward max_pool2d_with_indices_backward bernoulli bincount bucketize cummax cummin cumprod cumsum
    exponential grid_sampler grid_sampler_2d grid_sampler_3d histc index_add index_reduce isin logcumsumexp
    multinomial native_dropout normal rand rand_like randint randint_like randn randn_like random randperm
    scatter_add scatter_reduce searchsorted uniform upsample_bicubic2d upsample_bilinear2d upsample_linear1d
    upsample_trilinear3d _upsample_bilinear2d_aa _upsample_bicubic2d_aa embedding_dense_backward equal allclose
    _native_batch_norm_legit _native_batch_norm_legit_no_training _native_batch_norm_legit_functional
    _batch_norm_no_update _batch_norm_with_update _batch_norm_with_update_functional cudnn_batch_norm _fused_rms_norm
    _softmax_backward_data _log_softmax_backward_data native_batch_norm_backward native_layer_norm_backward
    native_group_norm_backward nll_loss_backward _safe_softmax
"""


def family(op: Any) -> str:
    name: str = op.overloadpacket.__name__
    return name[2:-2] if name.startswith("__") else name.removesuffix("_")


def stated_kind(op: Any) -> int | None:
    """The kind that a list above or the operator's tags give it."""
    if (
        family(op) in MOVING_KERNELS.split()
        or op.is_view
        or {torch.Tag.view_copy, torch.Tag.inplace_view} & set(op.tags)
    ):
        return MOVES
    if family(op) in ARITHMETIC_KERNELS.split() or {torch.Tag.pointwise, torch.Tag.reduction} & set(op.tags):
        return ARITHMETIC
    return None


class Classifier(TorchDispatchMode):  # type: ignore[misc]
    """Records the kind of each operator that runs, and of those that it decomposes into."""

    def __init__(self, products: set[str]) -> None:
        super().__init__()
        self.products = products
        self.kinds: dict[str, int] = {}
        # For each operator that is being decomposed, the dearest of its parts so far.
        self.open: list[int] = []

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        kind = UNKNOWN if family(op) in self.products else stated_kind(op)
        if op.namespace == "prims":
            kind = UNKNOWN if family(op).startswith(("fft", "svd")) else ARITHMETIC
        result = NotImplemented
        if kind is None:
            kind, result = self.decompose(op, args, kwargs)
        if op.namespace == "aten":
            self.kinds[family(op)] = max(kind, self.kinds.get(family(op), MOVES))
        if self.open:
            self.open[-1] = max(self.open[-1], kind)
        return op(*args, **kwargs) if result is NotImplemented else result

    def decompose(self, op: Any, args: Any, kwargs: Any) -> tuple[int, Any]:
        self.open.append(MOVES)
        try:
            with self:
                result = op.decompose(*args, **kwargs)
                if result is NotImplemented and op in decomposition_table and len(self.open) < 20:
                    result = decomposition_table[op](*args, **kwargs)
        finally:
            kind = self.open.pop()
        return UNKNOWN if result is NotImplemented else kind, result


def with_products(source: Path) -> set[str]:
    """The operators whose formula has flops. Small samples of these may decompose into elementwise work."""
    lines = (
        line.split(";")
        for line in (source / "cost/formulas.txt").read_text().splitlines()
        if " ; " in line and line[0] != "#"
    )
    return {name for names, flops, _ in lines if flops.strip() != "0" for name in names.split()}


def dearer(older: str, newer: str) -> str:
    return older if older.endswith(" arithmetic") else newer


def main() -> None:
    source = source_folder(__doc__)
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    classifier = Classifier(with_products(source))
    for call in [*opinfo_calls([torch.float32], 6), *layer_calls(2)]:
        # In inference mode, composite operators reach the classifier whole.
        with contextlib.suppress(Exception), torch.inference_mode():
            run = call.copy().run
            with classifier:
                run()
    kinds = classifier.kinds
    for op in aten_operators():
        if (kind := stated_kind(op)) is not None:
            kinds[family(op)] = max(kind, kinds.get(family(op), MOVES))
    lines = (f"{name} {('moves', 'arithmetic')[kind]}" for name, kind in kinds.items() if kind != UNKNOWN)
    merge_table(source / "cost/work_kinds.txt", lines, dearer)


if __name__ == "__main__":
    main()

"""Weight gradients: d[g] = c[g] + the product over group g's part of K."""

from collections.abc import Sequence

import torch
from torch import Tensor

import jitgemm
from jitgemm import Error
from jitgemm.compat._refusals import refuse_given, unsupported
from jitgemm.compat.deep_gemm._dense import multiply
from jitgemm.compat.deep_gemm._operands import (
    Operand,
    Pair,
    Recipe,
    plain,
    product_arguments,
    scaled,
)
from jitgemm.compat.deep_gemm._settings import get_mk_alignment_for_contiguous_layout, options


def _over_tokens(
    a: Operand,
    b: Operand,
    d: Tensor,
    grouped_layout: Tensor,
    c: Tensor | None,
    compiled_dims: str,
    use_psum_layout: bool,
) -> None:
    with torch.no_grad():
        jitgemm.grouped_gemm(
            **product_arguments(a.transposed(), b.transposed()),
            groups=grouped_layout if use_psum_layout else grouped_layout.cumsum(0, dtype=torch.int),
            grouping="depth",
            out=d,
            c=c,
            alignment=get_mk_alignment_for_contiguous_layout() if use_psum_layout else None,
            options=options(compiled_dims),
        )


def _check_whole_blocks(ks: Sequence[int]) -> None:
    if any(k % 128 for k in ks):
        raise unsupported(f"ks_cpu is {list(ks)}, but in fp8 each must be a multiple of 128")


def k_grouped_bf16_gemm_tn_contiguous(
    a: Tensor,
    b: Tensor,
    d: Tensor,
    ks_cpu: Sequence[int] | None,
    grouped_layout: Tensor,
    c: Tensor | None = None,
    compiled_dims: str = "mn",
    use_psum_layout: bool = False,
    **others: object,
) -> None:
    """a is [K, M] and b [K, N]. `grouped_layout` has the groups' sizes, or their ends."""
    refuse_given(others)
    _over_tokens(plain(a, "a"), plain(b, "b"), d, grouped_layout, c, compiled_dims, use_psum_layout)


def k_grouped_fp8_gemm_tn_contiguous(
    a: Pair,
    b: Pair,
    d: Tensor,
    ks_cpu: Sequence[int] | None,
    grouped_layout: Tensor,
    c: Tensor | None = None,
    recipe: Recipe = (1, 1, 128),
    compiled_dims: str = "mn",
    use_psum_layout: bool = False,
    **others: object,
) -> None:
    """a is [K, M] and b [K, N]. `grouped_layout` has the groups' sizes, or their ends."""
    refuse_given(others)
    if not use_psum_layout:
        _check_whole_blocks(ks_cpu or ())
    _over_tokens(*scaled(a, b, recipe), d, grouped_layout, c, compiled_dims, use_psum_layout)


def _group(whole: Operand, rows: int, start: int, size: int) -> Operand:
    assert whole.scales is not None
    values = whole.values.view(-1)[rows * start : rows * (start + size)].view(rows, size)
    return Operand(values, whole.scales.narrow(1, start // 128, size // 128), whole.rows)


def k_grouped_fp8_gemm_nt_contiguous(
    a: Pair,
    b: Pair,
    d: Tensor,
    ks_cpu: Sequence[int] | None,
    grouped_layout: Tensor,
    c: Tensor | None = None,
    recipe: Recipe = (1, 1, 128),
    compiled_dims: str = "mn",
    use_psum_layout: bool = False,
    **others: object,
) -> None:
    """a is flat, with a dense [M, ks_cpu[g]] for each group in turn, and b likewise.

    Each group has its own pitch, which no view can express, so each is a launch of its own.
    """
    refuse_given({"use_psum_layout": use_psum_layout, **others})
    if ks_cpu is None:
        raise unsupported("ks_cpu is None, but this layout needs the groups' sizes on the host")
    _check_whole_blocks(ks_cpu)
    left, right = scaled((a[0].view(1, -1), a[1]), (b[0].view(1, -1), b[1]), recipe)
    m, n, k = *d.shape[-2:], sum(ks_cpu)
    if d.shape[:-2] != (len(ks_cpu),) or (a[0].numel(), b[0].numel()) != (m * k, n * k):
        raise Error(
            f"d has shape {list(d.shape)}, and a and b have {a[0].numel()} and {b[0].numel()} "
            f"elements, but ks_cpu needs [{len(ks_cpu)}, M, N], M * {k} and N * {k}"
        )
    start = 0
    for group, size in enumerate(ks_cpu):
        operands = _group(left, m, start, size), _group(right, n, start, size)
        multiply(*operands, d[group], None if c is None else c[group], compiled_dims)
        start += size

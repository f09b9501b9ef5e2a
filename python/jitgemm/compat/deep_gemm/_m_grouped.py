"""Products whose rows are grouped by expert. Only the device reads the groups."""

from typing import Any

import torch
from torch import Tensor

import jitgemm
from jitgemm.compat._refusals import refuse_given
from jitgemm.compat.deep_gemm._operands import (
    Operand,
    Pair,
    Recipe,
    plain,
    product_arguments,
    scaled,
)
from jitgemm.compat.deep_gemm._settings import get_mk_alignment_for_contiguous_layout, options


def _clear_last_blocks(d: Tensor, ends: Tensor, alignment: int) -> None:
    """Each group's last block holds its padding. The product then writes the rows that are live."""
    if d.numel():
        firsts = (ends - 1) // alignment * alignment
        rows = firsts[:, None] + torch.arange(alignment, device=d.device)
        d.index_fill_(0, rows.flatten().clamp_(0, len(d) - 1), 0)


def _contiguous(
    a: Operand,
    b: Operand,
    d: Tensor,
    grouped_layout: Tensor,
    compiled_dims: str,
    use_psum_layout: bool,
    ensure_zero_padding: bool,
    expected_m: int | None,
) -> None:
    alignment = get_mk_alignment_for_contiguous_layout()
    with torch.no_grad():
        if use_psum_layout and ensure_zero_padding:
            _clear_last_blocks(d, grouped_layout, alignment)
        jitgemm.grouped_gemm(
            **product_arguments(a, b),
            groups=grouped_layout,
            grouping="offsets" if use_psum_layout else "ids",
            out=d,
            alignment=alignment,
            expected_rows=expected_m or None,
            options=options(compiled_dims),
        )


def _masked(
    a: Operand, b: Operand, d: Tensor, masked_m: Tensor, expected_m: int, compiled_dims: str
) -> None:
    with torch.no_grad():
        jitgemm.grouped_gemm(
            **product_arguments(a, b),
            groups=masked_m,
            grouping="counts",
            out=d,
            expected_rows=max(expected_m, 1),
            options=options(compiled_dims),
        )


def m_grouped_fp8_gemm_nt_contiguous(
    a: Pair,
    b: Pair,
    d: Tensor,
    grouped_layout: Tensor,
    recipe: Recipe = None,
    recipe_a: Recipe = None,
    recipe_b: Recipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    use_psum_layout: bool = False,
    ensure_zero_padding: bool = True,
    expected_m_for_psum_layout: int | None = None,
    **others: object,
) -> None:
    """`grouped_layout` has each row's group, or with `use_psum_layout` each group's end."""
    refuse_given(others)
    _contiguous(
        *scaled(a, b, recipe, recipe_a, recipe_b),
        d,
        grouped_layout,
        compiled_dims,
        use_psum_layout,
        ensure_zero_padding,
        expected_m_for_psum_layout,
    )


def m_grouped_fp8_gemm_nn_contiguous(a: Pair, b: Pair, *rest: Any, **keywords: Any) -> None:
    m_grouped_fp8_gemm_nt_contiguous(a, [part.mT for part in b], *rest, **keywords)


def m_grouped_bf16_gemm_nt_contiguous(
    a: Tensor,
    b: Tensor,
    d: Tensor,
    grouped_layout: Tensor,
    compiled_dims: str = "nk",
    use_psum_layout: bool = False,
    ensure_zero_padding: bool = True,
    expected_m_for_psum_layout: int | None = None,
    **others: object,
) -> None:
    """`grouped_layout` has each row's group, or with `use_psum_layout` each group's end."""
    refuse_given(others)
    _contiguous(
        plain(a, "a"),
        plain(b, "b"),
        d,
        grouped_layout,
        compiled_dims,
        use_psum_layout,
        ensure_zero_padding,
        expected_m_for_psum_layout,
    )


def m_grouped_bf16_gemm_nn_contiguous(a: Tensor, b: Tensor, *rest: Any, **keywords: Any) -> None:
    m_grouped_bf16_gemm_nt_contiguous(a, b.mT, *rest, **keywords)


def m_grouped_fp8_gemm_nt_masked(
    a: Pair,
    b: Pair,
    d: Tensor,
    masked_m: Tensor,
    expected_m: int,
    recipe: Recipe = None,
    recipe_a: Recipe = None,
    recipe_b: Recipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
    **others: object,
) -> None:
    refuse_given(others)
    _masked(*scaled(a, b, recipe, recipe_a, recipe_b), d, masked_m, expected_m, compiled_dims)


def m_grouped_bf16_gemm_nt_masked(
    a: Tensor,
    b: Tensor,
    d: Tensor,
    masked_m: Tensor,
    expected_m: int,
    compiled_dims: str = "nk",
    **others: object,
) -> None:
    refuse_given(others)
    _masked(plain(a, "a"), plain(b, "b"), d, masked_m, expected_m, compiled_dims)

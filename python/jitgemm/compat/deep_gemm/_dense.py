"""d = c + alpha * a @ b. In a layout, a first `t` means that a is [K, M], and a second `n` that b
is [K, N]."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

import jitgemm
from jitgemm import Error
from jitgemm.compat._refusals import refuse_given, unsupported
from jitgemm.compat.deep_gemm._operands import (
    Operand,
    Pair,
    Recipe,
    plain,
    product_arguments,
    scaled,
)
from jitgemm.compat.deep_gemm._settings import options


def multiply(
    a: Operand,
    b: Operand,
    d: Tensor,
    c: Tensor | None,
    compiled_dims: str,
    alpha: float | None = None,
) -> None:
    with torch.no_grad():
        jitgemm.gemm(
            **product_arguments(a, b), out=d, c=c, alpha=alpha, options=options(compiled_dims)
        )


def _in_layout(layout: str, a: Operand, b: Operand) -> tuple[Operand, Operand]:
    return a.transposed() if layout[0] == "t" else a, b.transposed() if layout[1] == "n" else b


def _usual_dims(layout: str) -> str:
    """A transposed a is a weight gradient's, where K counts the tokens."""
    return "mn" if layout[0] == "t" else "nk"


class Fp8Gemm(Protocol):
    def __call__(
        self,
        a: Pair,
        b: Pair,
        d: Tensor,
        c: Tensor | None = None,
        recipe: Recipe = None,
        recipe_a: Recipe = None,
        recipe_b: Recipe = None,
        compiled_dims: str = ...,
        disable_ue8m0_cast: bool = False,
        alpha: float | None = None,
        **others: object,
    ) -> None: ...


def _fp8_gemm(layout: str) -> Fp8Gemm:
    def fp8_gemm(
        a: Pair,
        b: Pair,
        d: Tensor,
        c: Tensor | None = None,
        recipe: Recipe = None,
        recipe_a: Recipe = None,
        recipe_b: Recipe = None,
        compiled_dims: str = _usual_dims(layout),
        disable_ue8m0_cast: bool = False,
        alpha: float | None = None,
        **others: object,
    ) -> None:
        refuse_given(others)
        left, right = _in_layout(layout, *scaled(a, b, recipe, recipe_a, recipe_b))
        multiply(left, right, d, c, compiled_dims, alpha)

    fp8_gemm.__name__ = fp8_gemm.__qualname__ = f"fp8_gemm_{layout}"
    return fp8_gemm


class Bf16Gemm(Protocol):
    def __call__(
        self,
        a: Tensor,
        b: Tensor,
        d: Tensor,
        c: Tensor | None = None,
        compiled_dims: str = ...,
        alpha: float | None = None,
        **others: object,
    ) -> None: ...


def _bf16_gemm(layout: str) -> Bf16Gemm:
    def bf16_gemm(
        a: Tensor,
        b: Tensor,
        d: Tensor,
        c: Tensor | None = None,
        compiled_dims: str = _usual_dims(layout),
        alpha: float | None = None,
        **others: object,
    ) -> None:
        refuse_given(others)
        left, right = _in_layout(layout, plain(a, "a"), plain(b, "b"))
        multiply(left, right, d, c, compiled_dims, alpha)

    bf16_gemm.__name__ = bf16_gemm.__qualname__ = f"bf16_gemm_{layout}"
    return bf16_gemm


_LAYOUTS = ("nt", "nn", "tn", "tt")
fp8_gemm_nt, fp8_gemm_nn, fp8_gemm_tn, fp8_gemm_tt = map(_fp8_gemm, _LAYOUTS)
bf16_gemm_nt, bf16_gemm_nn, bf16_gemm_tn, bf16_gemm_tt = map(_bf16_gemm, _LAYOUTS)


def fp8_gemm_nt_skip_head_mid(
    a: Pair,
    b: Pair,
    d: Tensor,
    head_splits: Sequence[int],
    recipe: Recipe = None,
    compiled_dims: str = "nk",
    disable_ue8m0_cast: bool = False,
) -> None:
    """With `head_splits` of (left, mid, right), each head of d keeps its `mid` middle columns."""
    tokens, weights = scaled(a, b, recipe)
    left, mid, right = head_splits
    block = weights.rows
    if left % block or right % block:
        raise unsupported(f"head_splits is {list(head_splits)}, which cuts b's blocks of {block}")
    heads, rest = divmod(len(weights.values), left + right)
    if rest or d.shape[-1] != heads * (left + mid + right):
        raise Error(
            f"b has {len(weights.values)} rows and d has {d.shape[-1]} columns, which are not the "
            f"same number of heads of {list(head_splits)}"
        )
    values, scales = (torch.unflatten(part, 0, (heads, -1)) for part in b)
    by_heads = torch.unflatten(d, 1, (heads, -1)).transpose(0, 1)
    for first, size, column in ((0, left, 0), (left, right, left + mid)):
        side = values.narrow(1, first, size), scales.narrow(1, first // block, size // block)
        columns = by_heads.narrow(2, column, size)
        multiply(tokens, Operand(*side, block), columns, None, compiled_dims)

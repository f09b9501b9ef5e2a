"""DeepGEMM's few contractions, as batched products of views."""

from torch import Tensor

from jitgemm.compat._refusals import refuse_given, unsupported
from jitgemm.compat.deep_gemm._dense import multiply
from jitgemm.compat.deep_gemm._operands import Operand, Pair, Recipe, plain, scaled

#: The orders that make a [h, M, K], b [h, N, K] and d [h, M, N], and the sizes that are not tokens.
_BY_HEADS = {
    "bhr,hdr->bhd": ((1, 0, 2), (0, 1, 2), (1, 0, 2), "nk"),
    "bhd,hdr->bhr": ((1, 0, 2), (0, 2, 1), (1, 0, 2), "nk"),
    "bhd,bhr->hdr": ((1, 2, 0), (1, 2, 0), (0, 1, 2), "mn"),
}
_SUM_OF_PRODUCTS = "bmk,bnk->mn"


def _by_heads(expr: str, a: Operand, b: Operand, d: Tensor, c: Tensor | None) -> None:
    if expr not in _BY_HEADS:
        known = "', '".join(_BY_HEADS)
        raise unsupported(
            f"expr is '{expr}', but must be '{known}' or in bf16 '{_SUM_OF_PRODUCTS}'"
        )
    a_order, b_order, d_order, compiled_dims = _BY_HEADS[expr]
    out = Operand(d).with_axes(*d_order).values
    addend = None if c is None else Operand(c).with_axes(*d_order).values
    multiply(a.with_axes(*a_order), b.with_axes(*b_order), out, addend, compiled_dims)


def einsum(
    expr: str,
    a: Tensor,
    b: Tensor,
    d: Tensor,
    c: Tensor | None = None,
    use_cublaslt: bool = False,
    **others: object,
) -> None:
    refuse_given(others)
    left, right = plain(a, "a"), plain(b, "b")
    if expr == _SUM_OF_PRODUCTS:
        # No stride walks both b and k, so this copies. The separate products would be larger.
        left, right = (Operand(x.with_axes(1, 0, 2).values.flatten(1)) for x in (left, right))
        multiply(left, right, d, c, "mn")
    else:
        _by_heads(expr, left, right, d, c)


def fp8_einsum(
    expr: str,
    a: Pair,
    b: Pair,
    d: Tensor | Pair,
    c: Tensor | None = None,
    recipe: Recipe = (1, 128, 128),
    **others: object,
) -> None:
    refuse_given(others)
    if not isinstance(d, Tensor):
        raise unsupported("d is a pair, but jitgemm does not write packed scales")
    _by_heads(expr, *scaled(a, b, recipe), d, c)

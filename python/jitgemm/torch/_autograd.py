"""The gradient of `gemm`."""

from typing import Any

import torch
from torch import Tensor

from jitgemm._products import gemm
from jitgemm._types import Error, Options
from jitgemm.torch._activations import ACTIVATIONS
from jitgemm.torch._graph import refuse_gradient


def _backward_options(options: Options | None, specialize: str | None) -> Options:
    """A pinned kernel and a promise about the weights hold for the forward product only."""
    given = Options() if options is None else options
    return given._replace(specialize=specialize, config="", constant_weights=False)


class _Product(torch.autograd.Function):
    """alpha * a @ b + beta * c + bias."""

    @staticmethod
    def forward(
        context: Any,
        a: Tensor,
        b: Tensor,
        c: Tensor | None,
        bias: Tensor | None,
        alpha: float,
        beta: float | None,
        out_dtype: object,
        options: Options | None,
    ) -> Tensor:
        context.save_for_backward(a, b)
        context.addends = [None if one is None else (one.shape, one.dtype) for one in (c, bias)]
        context.alpha, context.beta, context.options = alpha, beta, options
        return gemm(
            a, b, c=c, bias=bias, alpha=alpha, beta=beta, out_dtype=out_dtype, options=options
        )

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        a, b = context.saved_tensors
        narrow = gradient.to(a.dtype)
        results: list[Tensor | None] = [None] * 8
        if context.needs_input_grad[0]:
            options = _backward_options(context.options, None)
            product = gemm(narrow, b.mT, alpha=context.alpha, options=options)
            results[0] = product.sum_to_size(a.shape)
        if context.needs_input_grad[1] and b.dim() == 2:
            # The tokens are now K, and new numbers of them must cause no compile. The product is
            # transposed so that a linear layer's gradient lies as its weights do.
            options = _backward_options(context.options, "mn")
            rows = narrow.sum_to_size(*a.shape[:-1], narrow.shape[-1]).flatten(0, -2)
            results[1] = gemm(rows.mT, a.flatten(0, -2), alpha=context.alpha, options=options).mT
        elif context.needs_input_grad[1]:
            options = _backward_options(context.options, "")
            product = gemm(a.mT, narrow, alpha=context.alpha, options=options)
            results[1] = product.sum_to_size(b.shape)
        for place, factor in ((2, context.beta), (3, None)):
            if context.needs_input_grad[place]:
                shape, dtype = context.addends[place - 2]
                total = gradient.to(torch.promote_types(gradient.dtype, dtype)).sum_to_size(shape)
                results[place] = (total if factor is None else total * factor).to(dtype)
        return tuple(results)


def differentiable_gemm(out_dtype: object, a: Any, b: Any, **rest: Any) -> Any:
    """The activation is a step of its own, since its gradient needs the sums that went into it."""
    c, bias, alpha, beta = (rest.get(name) for name in ("c", "bias", "alpha", "beta"))
    activation = rest.get("activation")
    is_plain = all(rest.get(key) is None for key in ("epilogue", "a_scale", "b_scale", "out_scale"))
    if not is_plain or a.dtype.itemsize == 1:
        refuse_gradient("an operand")
    if isinstance(alpha, Tensor) or isinstance(beta, Tensor):
        raise Error("with a gradient, alpha and beta must be numbers", "unsupported")
    if activation not in (None, "none", *ACTIVATIONS):
        raise Error(f"activation is '{activation}', but must be none, {', '.join(ACTIVATIONS)}")
    sums = _Product.apply(  # type: ignore[no-untyped-call]
        a, b, c, bias, 1.0 if alpha is None else alpha, beta, out_dtype, rest.get("options")
    )
    return ACTIVATIONS[activation](sums) if activation in ACTIVATIONS else sums

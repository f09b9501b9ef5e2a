"""The matrix products."""

from typing import Literal

from jitgemm._frameworks import Framework, framework_of, refuse_beside, result_type, shape_of
from jitgemm._types import (
    Activation,
    Array,
    ArrayT,
    Branch,
    Clamp,
    CustomEpilogue,
    DType,
    Options,
    OutputScale,
    Scalar,
    ScaleLike,
)


def _broadcast(left: tuple[int, ...], right: tuple[int, ...]) -> list[int]:
    axes = max(len(left), len(right))
    left, right = (1,) * (axes - len(left)) + left, (1,) * (axes - len(right)) + right
    return [right[axis] if left[axis] == 1 else left[axis] for axis in range(axes)]


def _product_shape(a: object, b: object, b_name: str = "b") -> tuple[int, ...]:
    """Sizes that do not fit are left for the library to refuse."""
    left, right = shape_of(a, "a", "M, K"), shape_of(b, b_name, "K, N")
    if len(right) == 2:
        return left[:-1] + right[1:]
    return (*_broadcast(left[:-2], right[:-2]), left[-2], right[-1])


def _product_type(
    framework: Framework, a: Array, wanted: DType, out_scale: object, is_bare: bool
) -> DType:
    if wanted is None and out_scale is not None:
        return "e4m3"
    if wanted is None and a.dtype.itemsize == 1 and is_bare and framework.is_integer(a):
        return "i32"
    return result_type(a, wanted)


def gemm(
    a: ArrayT,
    b: Array,
    *,
    out: ArrayT | None = None,
    out_dtype: DType = None,
    alpha: Scalar | None = None,
    beta: Scalar | None = None,
    c: Array | None = None,
    bias: Array | None = None,
    activation: Activation | None = None,
    epilogue: CustomEpilogue | str | None = None,
    a_scale: ScaleLike | None = None,
    b_scale: ScaleLike | None = None,
    out_scale: OutputScale | None = None,
    options: Options | None = None,
) -> ArrayT:
    """Returns activation(alpha * a_scale * b_scale * (a @ b) + beta * c + bias).

    `a` is [..., M, K] and `b` is [..., K, N], with any strides, so a linear layer's `b` is
    `weight.T`. A new output has the type `out_dtype`, or else that of `a`. For 8-bit inputs it is
    bfloat16, or int32 for a bare product of int8. With `out_scale` it is e4m3.
    """
    framework = framework_of(a, "a")
    arguments: dict[str, object] = {"a": a, "b": b, "out": out}
    # Passing on arguments that are not given would add a tenth to the time of a plain call.
    is_unscaled = alpha is None and a_scale is None and b_scale is None
    is_bare = is_unscaled and c is None and bias is None and epilogue is None
    is_bare = is_bare and (activation is None or activation == "none")
    if not (is_bare and beta is None and out_scale is None and options is None):
        arguments.update(
            alpha=alpha,
            beta=beta,
            c=c,
            bias=bias,
            activation=activation,
            epilogue=epilogue,
            a_scale=a_scale,
            b_scale=b_scale,
            out_scale=out_scale,
            options=options,
        )
    if out is None:
        if framework.needs_gradient(a, b, c, bias):
            import jitgemm.torch._autograd

            result: ArrayT = jitgemm.torch._autograd.differentiable_gemm(out_dtype, **arguments)
            return result
        dtype = _product_type(framework, a, out_dtype, out_scale, is_bare)
        arguments["out"] = out = framework.empty(a, _product_shape(a, b), dtype)
    elif out_dtype is not None:
        refuse_beside("out", "out_dtype")
    framework.launch("gemm", arguments)
    return out


def grouped_gemm(
    a: ArrayT,
    b: Array,
    groups: Array,
    grouping: Literal["ids", "offsets", "counts", "depth"] = "ids",
    *,
    out: ArrayT | None = None,
    out_dtype: DType = None,
    alignment: int | None = None,
    expected_rows: int | None = None,
    alpha: Scalar | None = None,
    beta: Scalar | None = None,
    c: Array | None = None,
    bias: Array | None = None,
    activation: Activation | None = None,
    epilogue: CustomEpilogue | str | None = None,
    a_scale: ScaleLike | None = None,
    b_scale: ScaleLike | None = None,
    out_scale: OutputScale | None = None,
    options: Options | None = None,
) -> ArrayT:
    """One product for each of G groups, whose sizes only the device reads.

    With "ids" and "offsets", `a` is [M, K] and `b` is [G, K, N]. With "counts", `a` is [G, M, K].
    With "depth", `b` is [K, N], and a new output is [G, M, N] for G ends in `groups`. Under
    "offsets" and "counts", rows that are in no group are not written.
    """
    framework = framework_of(a, "a")
    if out is None:
        shape = _product_shape(a, b)
        if grouping == "depth":
            shape = (shape_of(groups, "groups", "G")[0], *shape[-2:])
        elif grouping != "counts":
            shape = shape[-2:]
        extras = alpha, c, bias, epilogue, a_scale, b_scale
        is_bare = activation in (None, "none") and all(extra is None for extra in extras)
        out = framework.empty(a, shape, _product_type(framework, a, out_dtype, out_scale, is_bare))
    elif out_dtype is not None:
        refuse_beside("out", "out_dtype")
    arguments: dict[str, object] = {
        "a": a,
        "b": b,
        "groups": groups,
        "grouping": grouping,
        "out": out,
        "alignment": alignment,
        "expected_rows": expected_rows,
        "alpha": alpha,
        "beta": beta,
        "c": c,
        "bias": bias,
        "activation": activation,
        "epilogue": epilogue,
        "a_scale": a_scale,
        "b_scale": b_scale,
        "out_scale": out_scale,
        "options": options,
    }
    framework.launch("grouped_gemm", arguments)
    return out


def _weights_of(branch: Branch | Array) -> Array:
    return branch.b if isinstance(branch, Branch) else branch


def dual_gemm(
    a: ArrayT,
    gate: Branch | Array,
    up: Branch | Array | None = None,
    *,
    pairing: Literal["stacked", "interleaved"] | None = None,
    out: ArrayT | None = None,
    out_dtype: DType = None,
    activation: Activation = "silu",
    clamp: Clamp | None = None,
    round_products: bool = False,
    epilogue: CustomEpilogue | str | None = None,
    a_scale: ScaleLike | None = None,
    out_scale: OutputScale | None = None,
    options: Options | None = None,
) -> ArrayT:
    """Returns activation(a @ gate) * (a @ up), from one kernel.

    Without `up`, `gate` has 2N columns, and `pairing` says which are the up's: by default the last N.
    """
    framework = framework_of(a, "a")
    if out is None:
        shape = _product_shape(a, _weights_of(gate), "gate")
        if up is None:
            shape = (*shape[:-1], shape[-1] // 2)
        else:
            shape = tuple(_broadcast(shape, _product_shape(a, _weights_of(up), "up")))
        out = framework.empty(a, shape, _product_type(framework, a, out_dtype, out_scale, False))
    elif out_dtype is not None:
        refuse_beside("out", "out_dtype")
    if up is not None and pairing is not None:
        refuse_beside("up", "pairing")
    arguments: dict[str, object] = {
        "a": a,
        "gate": gate,
        "up": up,
        "pairing": pairing,
        "out": out,
        "activation": activation,
        "clamp": clamp,
        "round_products": round_products,
        "epilogue": epilogue,
        "a_scale": a_scale,
        "out_scale": out_scale,
        "options": options,
    }
    framework.launch("dual_gemm", arguments)
    return out

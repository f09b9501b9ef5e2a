"""The mixture-of-experts layer, its router, and the packing of its weights."""

from collections.abc import Sequence
from typing import Literal

from jitgemm._frameworks import framework_of, refuse_beside, result_type, shape_of
from jitgemm._types import (
    Array,
    ArrayT,
    Clamp,
    DType,
    Error,
    ExpertWeights,
    Options,
    ScaleLike,
    WeightOrder,
)

MoeActivation = Literal["silu", "gelu", "gelu_tanh", "relu2", "clamped_swiglu", "step_swiglu"]
Gating = Literal["stacked", "interleaved", "gate_only"]


def fused_moe(
    x: ArrayT,
    w1: ExpertWeights | Array,
    w2: ExpertWeights | Array,
    ids: Array,
    weights: Array,
    *,
    out: ArrayT | None = None,
    out_dtype: DType = None,
    x_scale: ScaleLike | None = None,
    gating: Gating = "stacked",
    activation: MoeActivation = "silu",
    clamp: Clamp | None = None,
    expert_map: Array | None = None,
    weight_on_input: bool = False,
    combine: Literal["ordered", "atomic", "atomic_f32"] = "ordered",
    interleave: bool | None = None,
    sequence: Sequence[int] | None = None,
    options: Options | None = None,
) -> ArrayT:
    """Returns, for each token, the weighted sum of its experts' w2 @ activation(w1 @ x).

    `x` is [T, H], `w1` [E, 2I, H] and `w2` [E, H, I]. `ids` of int32 and `weights` of float32 are
    [T, top k].
    """
    framework = framework_of(x, "x")
    if out is None:
        out = framework.empty(x, x.shape, result_type(x, out_dtype))
    elif out_dtype is not None:
        refuse_beside("out", "out_dtype")
    arguments: dict[str, object] = {
        "x": x,
        "w1": w1,
        "w2": w2,
        "ids": ids,
        "weights": weights,
        "out": out,
        "x_scale": x_scale,
        "gating": gating,
        "activation": activation,
        "clamp": clamp,
        "expert_map": expert_map,
        "weight_on_input": weight_on_input,
        "combine": combine,
        "interleave": interleave,
        "sequence": sequence,
        "options": options,
    }
    framework.launch("fused_moe", arguments)
    return out


def route(
    logits: ArrayT,
    topk: int,
    *,
    scoring: Literal["softmax", "sigmoid"] = "softmax",
    bias: Array | None = None,
    groups: int = 1,
    kept_groups: int = 1,
    renormalize: bool = False,
    factor: float = 1.0,
    ids: ArrayT | None = None,
    weights: ArrayT | None = None,
    options: Options | None = None,
) -> tuple[ArrayT, ArrayT]:
    """Returns the ids and the weights [T, topk] of each token's experts, from `logits` [T, E]."""
    framework = framework_of(logits, "logits")
    if topk < 0:
        raise Error(f"topk is {topk}, but must be positive")
    shape = (shape_of(logits, "logits", "tokens, experts")[0], topk)
    if ids is None:
        ids = framework.empty(logits, shape, "i32")
    elif tuple(ids.shape) != shape:
        raise Error(f"ids has shape {list(ids.shape)}, but must be {list(shape)}")
    if weights is None:
        weights = framework.empty(logits, shape, "f32")
    arguments: dict[str, object] = {
        "logits": logits,
        "ids": ids,
        "weights": weights,
        "scoring": scoring,
        "bias": bias,
        "groups": groups,
        "kept_groups": kept_groups,
        "renormalize": renormalize,
        "factor": factor,
        "options": options,
    }
    framework.launch("route", arguments)
    return ids, weights


def permute_weights(
    weights: ArrayT,
    order: WeightOrder = "permuted_16",
    *,
    inverse: bool = False,
    out: ArrayT | None = None,
    options: Options | None = None,
) -> ArrayT:
    """Returns plain `weights` [E, N, K] in a permuted order, or with `inverse` the reverse."""
    framework = framework_of(weights, "weights")
    if out is None:
        out = framework.empty(weights, weights.shape, weights.dtype)
    framework.launch(
        "permute_weights",
        {"weights": weights, "out": out, "order": order, "inverse": inverse, "options": options},
    )
    return out

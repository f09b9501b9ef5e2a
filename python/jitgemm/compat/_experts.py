"""vLLM's `fused_experts`."""

import enum
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

import jitgemm
from jitgemm import Clamp, Error, ExpertWeights, Scale
from jitgemm._experts import Gating, MoeActivation
from jitgemm.compat._refusals import refuse_given, unsupported

_ACTIVATIONS: dict[str, tuple[MoeActivation, Gating]] = {
    "silu": ("silu", "stacked"),
    "gelu": ("gelu", "stacked"),
    "gelu_tanh": ("gelu_tanh", "stacked"),
    "gelu_pytorch_tanh": ("gelu_tanh", "stacked"),
    "swigluoai": ("clamped_swiglu", "interleaved"),
    "swigluoai_uninterleave": ("clamped_swiglu", "stacked"),
    "swiglustep": ("step_swiglu", "stacked"),
    "silu_no_mul": ("silu", "gate_only"),
    "gelu_no_mul": ("gelu", "gate_only"),
    "gelu_tanh_no_mul": ("gelu_tanh", "gate_only"),
    "relu2_no_mul": ("relu2", "gate_only"),
}
_CLAMP_MEMBERS = {"gemm1_clamp_limit": "limit", "gemm1_alpha": "alpha", "gemm1_beta": "beta"}
_USED = (
    *("use_fp8_w8a8", "use_int8_w8a8", "block_shape", "a1_scale", "a2_scale"),
    *("w1_scale", "w2_scale", "w1_bias", "w2_bias", *_CLAMP_MEMBERS),
)
_REFUSED = (
    *("use_int8_w8a16", "use_fp8_w8a16", "use_int4_w4a16", "ocp_mx_scheme", "is_scale_transposed"),
    *("w1_zp", "w2_zp", "a1_gscale", "a2_gscale", "g1_alphas", "g2_alphas"),
)
#: These choose among vLLM's own kernels, or say what the scales' shapes say too.
_NEEDLESS = (
    *("allow_deep_gemm", "allow_cutlass_block_scaled_grouped_gemm"),
    *("per_channel_quant", "per_act_token_quant", "per_out_ch_quant"),
)


def _settings(quant_config: object, keywords: Mapping[str, Any]) -> dict[str, Any]:
    members = {name: getattr(quant_config, name, None) for name in _USED + _REFUSED}
    members |= {name: value for name, value in keywords.items() if value is not None}
    refuse_given({name: members[name] for name in members if name not in _USED + _NEEDLESS})
    return members


def _activation(
    name: str, settings: Mapping[str, Any]
) -> tuple[MoeActivation, Gating, Clamp | None]:
    if name not in _ACTIVATIONS:
        raise unsupported(f"activation is {name!r}, but must be one of: {', '.join(_ACTIVATIONS)}")
    activation, gating = _ACTIVATIONS[name]
    given = {
        ours: settings[key] for key, ours in _CLAMP_MEMBERS.items() if settings[key] is not None
    }
    if "limit" in given and name in ("silu", "swigluoai_uninterleave"):
        return "clamped_swiglu", gating, Clamp(alpha=1.0, beta=0.0)._replace(**given)
    if activation == "clamped_swiglu" or (name == "swiglustep" and given.keys() <= {"limit"}):
        return activation, gating, Clamp()._replace(**given)
    refuse_given({f"{key} with {name}": settings[key] for key in _CLAMP_MEMBERS})
    return activation, gating, None


def _layer(values: Tensor, name: str, settings: Mapping[str, Any]) -> ExpertWeights:
    scale, block = settings[f"{name}_scale"], settings["block_shape"]
    if values.element_size() == 1 and not (settings["use_fp8_w8a8"] or settings["use_int8_w8a8"]):
        raise unsupported(
            f"{name} is {values.dtype}, so jitgemm must quantise the activations too: "
            "set use_fp8_w8a8 or use_int8_w8a8"
        )
    if block is not None and tuple(block) != (128, 128):
        raise unsupported(f"block_shape is {list(block)}, but must be [128, 128]")
    if scale is not None and block is not None:
        scale = Scale(scale, (128, 128))
    elif scale is not None and scale.numel() == 1:
        scale = scale.reshape(1, 1, 1).expand(values.shape[0], 1, 1)
    elif scale is not None and scale.dim() < 3:
        scale = scale.reshape(scale.shape[0], -1, 1)
    return ExpertWeights(values, scale, settings[f"{name}_bias"])


def _token_scale(hidden_states: Tensor, settings: Mapping[str, Any]) -> Scale | None:
    scale, is_quantized = settings["a1_scale"], hidden_states.element_size() == 1
    if settings["a2_scale"] is not None or (scale is not None and not is_quantized):
        raise unsupported(
            "jitgemm chooses the activations' scales as it runs: leave out a2_scale, and a1_scale "
            "unless hidden_states is quantised already"
        )
    if scale is None:
        return None
    return Scale(scale) if settings["block_shape"] is None else Scale(scale, (1, 128))


def fused_experts(
    hidden_states: Tensor,
    w1: Tensor,
    w2: Tensor,
    topk_weights: Tensor,
    topk_ids: Tensor,
    *,
    inplace: bool = False,
    activation: str | enum.Enum = "silu",
    apply_router_weight_on_input: bool = False,
    global_num_experts: int = -1,
    expert_map: Tensor | None = None,
    quant_config: object = None,
    **quantization: Any,
) -> Tensor:
    """Returns each token's weighted sum over its experts, shaped like `hidden_states`.

    `quant_config` is vLLM's FusedMoEQuantConfig, or any object with some of its members. Those may
    also be given as keywords, as older releases take them.
    """
    settings = _settings(quant_config, quantization)
    name = activation.value if isinstance(activation, enum.Enum) else activation
    function, gating, clamp = _activation(name, settings)
    counted, experts = ("w1", len(w1)) if expert_map is None else ("expert_map", len(expert_map))
    if global_num_experts not in (-1, experts):
        raise Error(f"global_num_experts is {global_num_experts}, but {counted} has {experts}")
    with torch.no_grad():
        return jitgemm.fused_moe(
            hidden_states,
            _layer(w1, "w1", settings),
            _layer(w2, "w2", settings),
            topk_ids.to(torch.int32),
            topk_weights.float(),
            out=hidden_states if inplace else None,
            x_scale=_token_scale(hidden_states, settings),
            gating=gating,
            activation=function,
            clamp=clamp,
            expert_map=None if expert_map is None else expert_map.to(torch.int32),
            weight_on_input=apply_router_weight_on_input,
        )

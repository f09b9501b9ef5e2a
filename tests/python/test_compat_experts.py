"""`fused_experts` keeps vLLM's conventions."""

import enum
from types import SimpleNamespace

import pytest
import torch
from support import E4M3, assert_near, dequantized, indices, layer, normal
from torch.nn.functional import gelu, silu

import jitgemm
from jitgemm.compat import fused_experts


class Activation(enum.Enum):
    GELU = "gelu"


def experts(hidden=64, inter=32):
    x, w1, w2 = normal(4, hidden), normal(3, 2 * inter, hidden) / 2, normal(3, hidden, inter)
    return x, w1, w2, normal(4, 2), indices([[0, 1], [2, -1], [1, 2], [-1, -1]]).long()


def reference(x, w1, w2, weights, ids, *activation):
    return layer(x, w1, w2, ids, weights, *activation)


def clamped(limit, alpha, beta):
    def activation(z):
        gate = z[0].clamp(max=limit)
        return gate * (alpha * gate).sigmoid() * (z[1].clamp(-limit, limit) + beta)

    return activation


def gpt_oss(z):
    return clamped(7, 1.702, 1)(z.view(-1, 2).T)


@pytest.mark.parametrize(
    ("keywords", "activation"),
    [
        ({}, lambda z: silu(z[0]) * z[1]),
        ({"activation": Activation.GELU}, lambda z: gelu(z[0]) * z[1]),
        ({"activation": "swigluoai"}, gpt_oss),
        ({"activation": "swigluoai_uninterleave"}, clamped(7, 1.702, 1)),
        ({"activation": "swiglustep"}, lambda z: silu(z[0]).clamp(max=7) * z[1].clamp(-7, 7)),
        ({"quant_config": SimpleNamespace(gemm1_clamp_limit=2.0)}, clamped(2, 1, 0)),
    ],
)
def test_activations(keywords, activation):
    operands = experts()
    assert_near(fused_experts(*operands, **keywords), reference(*operands, activation), 3)


def test_a_keyword_of_none_leaves_the_configs_member():
    operands, config = experts(), SimpleNamespace(gemm1_clamp_limit=2.0)
    out = fused_experts(*operands, quant_config=config, gemm1_clamp_limit=None)
    assert_near(out, reference(*operands, clamped(2, 1, 0)), 3)


def test_no_up():
    x, w1, w2, *routing = experts()
    operands = x, w1[:, :32], w2, *routing
    expected = reference(*operands, lambda z: z.flatten().relu().square())
    assert_near(fused_experts(*operands, activation="relu2_no_mul"), expected, 3)


def test_in_place_with_a_map_and_the_weight_on_the_input():
    x, w1, w2, weights, ids = experts()
    weights, ids = weights[:, :1], ids[:, :1]
    mapped = indices([1, 0, -1, -1])[ids]
    expected = reference(x.double() * weights, w1, w2, torch.ones_like(weights), mapped)
    out = fused_experts(
        x,
        torch.nn.Parameter(w1[:2]),
        w2[:2],
        weights,
        ids,
        inplace=True,
        apply_router_weight_on_input=True,
        global_num_experts=3,
        expert_map=indices([1, 0, -1]),
    )
    assert out is x
    assert_near(out, expected, 3)


@pytest.mark.parametrize("as_keywords", [False, True])
def test_block_scales(as_keywords):
    x, w1, w2, *routing = experts(128, 128)
    first, second = jitgemm.quantize(w1, "128x128"), jitgemm.quantize(w2, "128x128")
    settings = {
        "use_fp8_w8a8": True,
        "use_int4_w4a16": False,
        "per_act_token_quant": False,
        "w1_scale": first[1].values,
        "w2_scale": second[1].values,
        "block_shape": [128, 128],
    }
    keywords = settings if as_keywords else {"quant_config": SimpleNamespace(**settings)}
    out = fused_experts(x, first[0], second[0], *routing, **keywords)
    expected = reference(x, dequantized(*first), dequantized(*second), *routing)
    assert_near(out, expected, 2, roundoff=2**-4)


@pytest.mark.parametrize("shape", [(), (3,), (3, 64), (3, 64, 1)])
def test_scales_for_all_for_each_expert_and_for_each_row(shape):
    x, w1, w2, *routing = experts()
    w1, w2, scale = w1.to(E4M3), w2.to(E4M3), normal(*shape, dtype=torch.float32).exp()
    out = fused_experts(x, w1, w2, *routing, use_fp8_w8a8=True, w1_scale=scale, w2_scale=scale)
    factors = scale.view(*shape, *[1] * (3 - len(shape)))
    expected = reference(x, w1.double() * factors, w2.double() * factors, *routing)
    assert_near(out, expected, 2, roundoff=2**-4)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"activation": "situ"}, "situ"),
        ({"activation": "gelu", "gemm1_clamp_limit": 2.0}, "gemm1_clamp_limit with gelu"),
        ({"quant_config": SimpleNamespace(use_int4_w4a16=True)}, "use_int4_w4a16"),
        ({"block_shape": [0, 64]}, "block_shape"),
        ({"a2_scale": torch.ones(1)}, "a2_scale"),
        ({"no_such_option": 1}, "no_such_option"),
        ({"global_num_experts": 8}, "global_num_experts is 8, but w1 has 3"),
    ],
)
def test_refusals(keywords, words):
    with pytest.raises(jitgemm.Error, match=words):
        fused_experts(*experts(), **keywords)

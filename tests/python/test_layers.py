"""The arguments that change the result of a mixture of experts or of attention reach the kernel."""

import torch
from support import (
    DEVICE,
    E4M3,
    assert_exact,
    assert_near,
    attention,
    dequantized,
    indices,
    integers,
    layer,
    normal,
)

import jitgemm
from jitgemm import Clamp, ExpertWeights


def experts(hidden=64, inter=32):
    x, w1, w2 = normal(5, hidden), normal(3, 2 * inter, hidden) / 8, normal(3, hidden, inter)
    return (
        x,
        w1,
        w2,
        indices([[0, 1], [2, -1], [1, 2], [2, 0], [0, 0]]),
        normal(5, 2, dtype=torch.float32),
    )


def test_route():
    logits = normal(6, 8, dtype=torch.float32)
    ids, weights = jitgemm.route(logits, 3)
    best = logits.softmax(-1).topk(3)
    assert ids.tolist() == best.indices.tolist()
    torch.testing.assert_close(weights, best.values)

    bias = torch.tensor([0, 0, 0, 0, 9, 7, 5, 3.0], device=DEVICE)
    ids, weights = jitgemm.route(
        logits,
        5,
        scoring="sigmoid",
        bias=bias,
        groups=4,
        kept_groups=3,
        renormalize=True,
        factor=2.5,
    )
    assert ids[:, :4].tolist() == [[4, 5, 6, 7]] * 6
    scores = logits.sigmoid().gather(1, ids.long())
    torch.testing.assert_close(weights, 2.5 * scores / scores.sum(1, keepdim=True))


def test_fused_moe():
    operands = experts()
    assert_near(jitgemm.fused_moe(*operands), layer(*operands), 3)


def test_fused_moe_with_a_map_permuted_weights_and_a_clamp():
    x, w1, w2, ids, weights = experts()
    packed = jitgemm.permute_weights(w2, "permuted_32")
    assert not packed.equal(w2)
    assert jitgemm.permute_weights(packed, "permuted_32", inverse=True).equal(w2)
    woven = w1.view(3, 2, 32, 64).transpose(1, 2).reshape(w1.shape)
    out = jitgemm.fused_moe(
        x,
        woven,
        ExpertWeights(packed, order="permuted_32"),
        ids,
        weights,
        gating="interleaved",
        activation="step_swiglu",
        clamp=Clamp(limit=0.5),
        expert_map=indices([2, -1, 0]),
        combine="atomic_f32",
        interleave=False,
        sequence=[8, 4],
    )
    mapped = indices([2, -1, 0, -1])[ids.long()]

    def step(z):
        return torch.nn.functional.silu(z[0]).clamp(max=0.5) * z[1].clamp(-0.5, 0.5)

    assert_near(out, layer(x, w1, w2, mapped, weights, step), 3)


def test_fused_moe_in_eight_bits():
    x, w1, w2, ids, weights = experts(128, 128)
    tokens, first, second = (
        jitgemm.quantize(x),
        jitgemm.quantize(w1, "128x128"),
        jitgemm.quantize(w2, "128x128"),
    )
    bias = normal(1, 128).expand(3, 128) * 8
    out = jitgemm.fused_moe(
        tokens[0],
        ExpertWeights(*first),
        ExpertWeights(*second, bias=bias),
        ids,
        weights,
        x_scale=tokens[1],
    )
    expected = layer(dequantized(*tokens), dequantized(*first), dequantized(*second), ids, weights)
    assert_near(
        out, expected + (weights * (ids >= 0)).sum(1, keepdim=True) * bias[0], roundoff=2**-4
    )


def test_attention_over_appended_keys():
    keys, q = normal(20, 576), normal(2, 2, 4, 576)
    cache = torch.zeros(3, 16, 576, dtype=torch.bfloat16, device=DEVICE)
    jitgemm.mla_append(keys[:, :512], keys[:, 512:], indices([*range(32, 48), *range(4)]), cache)
    out, lse = jitgemm.mla_decode(
        q, cache, indices([[2, 0], [1, 1]]), indices([20, 0]), scale=0.1, splits=2
    )
    for query in range(2):
        expected, expected_lse = attention(q[0, query], keys[: 19 + query], 0.1)
        assert_near(out[0, query], expected, 2)
        assert_near(lse[0, :, query], expected_lse, roundoff=1e-5)
    assert not out[1].any()
    assert lse[1].isneginf().all()


def test_sparse_attention_with_scales_and_sinks():
    keys, q = integers(8, 192), integers(1, 1, 4, 192)
    cache = torch.empty(8, 1, 192, dtype=E4M3, device=DEVICE)
    half = torch.tensor([0.5], device=DEVICE)
    jitgemm.mla_append(keys[:, :128], keys[:, 128:], indices(range(8)), cache, cache_scale=half)
    assert_exact(cache[:, 0].float(), 2 * keys)
    sinks = normal(4, dtype=torch.float32)
    out, lse = jitgemm.mla_decode(
        q,
        cache,
        latent=128,
        indices=indices([[[5, -1, 2, 7]]]),
        index_counts=indices([3]),
        sinks=sinks,
        q_scale=0.25,
        cache_scale=half,
    )
    expected, expected_lse = attention(q[0, 0] / 4, keys[[5, 2]], 192**-0.5, 128)
    assert_near(out[0, 0], expected * (expected_lse - sinks).sigmoid()[:, None], 2)
    assert_near(lse[0, :, 0], expected_lse, roundoff=1e-5)

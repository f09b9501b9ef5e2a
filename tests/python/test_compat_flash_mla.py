"""FlashMLA's decode keeps its conventions, and those of its forks."""

import pytest
import torch
from support import DEVICE, E4M3, assert_near, attention, indices, integers, nans, normal

import jitgemm
from jitgemm.compat import flash_mla

SCALE = 576**-0.5


def paged(keys, dtype=torch.bfloat16):
    """A cache, a table and lengths for one sequence of 65 to 128 keys, and an empty one."""
    cache = nans(3, 64, 1, 576)
    cache[2, :, 0], cache[0, : len(keys) - 64, 0] = keys[:64], keys[64:]
    return cache.to(dtype), indices([[2, 0], [2147480000] * 2]), indices([len(keys), 0])


@pytest.mark.parametrize("is_old_form", [False, True])
@pytest.mark.parametrize("causal", [False, True])
def test_decode(is_old_form, causal):
    q, keys = normal(2, 2, 4, 576) * 2, normal(70, 576)
    cache, table, lengths = paged(keys)
    schedule = flash_mla.get_mla_metadata(*((lengths, 8, 1) if is_old_form else ()))
    mask = {"causal": True} if causal else {}
    out, lse = flash_mla.flash_mla_with_kvcache(q, cache, table, lengths, 512, *schedule, **mask)
    for query in range(2):
        expected, expected_lse = attention(q[0, query], keys[: 69 + query if causal else 70], SCALE)
        assert_near(out[0, query], expected, 2)
        assert_near(lse[0, :, query], expected_lse, roundoff=1e-5)
    assert not out[1].any()
    assert lse[1].isposinf().all()


def test_the_forms_of_metadata():
    schedule, splits = flash_mla.get_mla_metadata()
    assert isinstance(schedule, flash_mla.FlashMLASchedMeta)
    assert splits is None
    schedule, splits = flash_mla.get_mla_metadata(indices([3, 0, 9]), 16, 1, is_fp8_kvcache=True)
    assert (schedule.shape[1], splits.shape) == (8, (4,))
    assert schedule.dtype == splits.dtype == torch.int32
    assert schedule.device.type == splits.device.type == DEVICE


def test_out_is_written_and_nan_survives():
    q, keys, given = normal(2, 2, 4, 576), normal(70, 576), nans(2, 2, 4, 512)
    q[0, 1, 3] = torch.nan
    out, lse = flash_mla.flash_mla_with_kvcache(q, *paged(keys), 512, softmax_scale=0.1, out=given)
    assert out is given
    assert_near(out[0, 0], attention(q[0, 0], keys, 0.1)[0], 2)
    assert lse[0, 3, 1].isnan()


@pytest.mark.parametrize("by_position", [False, True])
def test_descales(by_position):
    q, keys = integers(2, 1, 4, 576), integers(70, 576)
    cache, *rest = paged(keys, E4M3)
    descale_q, descale_k = (torch.tensor([value], device=DEVICE) for value in (0.25, 3.0))
    if by_position:
        out, lse = flash_mla.flash_mla_with_kvcache_fp8(
            q.to(E4M3), cache, *rest, 512, None, None, None, False, descale_q, descale_k
        )
    else:
        out, lse = flash_mla.flash_mla_with_kvcache(
            q.to(E4M3),
            cache.view(torch.uint8),
            *rest,
            512,
            descale_q=descale_q,
            descale_k=descale_k,
        )
    expected, expected_lse = attention(q[0, 0] / 4, keys * 3, SCALE)
    assert out.dtype == torch.bfloat16
    assert_near(out[0, 0], expected, roundoff=2**-4)
    assert_near(lse[0, :, 0], expected_lse, roundoff=1e-4)


@pytest.mark.parametrize(("rope", "kv_format"), [(64, None), (0, "V32_NO_ROPE")])
def test_sparse_decode_over_packed_keys(rope, kv_format):
    latent, rotated = integers(128, 512, dtype=E4M3), integers(128, 64)[:, :rope]
    scales = 2 ** integers(128, 4, dtype=torch.float32)
    cache = torch.cat([part.view(torch.uint8) for part in (latent, scales, rotated)], 1)
    keys = torch.cat([latent.float() * scales.repeat_interleave(128, 1), rotated], 1)
    q, sinks = normal(2, 1, 4, 512 + rope), normal(4, dtype=torch.float32)
    out, lse = flash_mla.flash_mla_with_kvcache(
        q,
        cache.view(2, 64, 1, -1),
        indices([[], []]),
        indices([7, 7]),
        512,
        *flash_mla.get_mla_metadata(),
        is_fp8_kvcache=True,
        indices=indices([[[70, -1, 2, 9]], [[-1, -1, -1, -1]]]),
        attn_sink=sinks,
        topk_length=indices([3, 4]),
        kv_format=kv_format,
    )
    expected, expected_lse = attention(q[0, 0], keys[[70, 2]], q.shape[-1] ** -0.5)
    assert_near(out[0, 0], expected * (expected_lse - sinks).sigmoid()[:, None], 2)
    assert_near(lse[0, :, 0], expected_lse, roundoff=1e-5)
    assert not out[1].any()
    assert lse[1].isposinf().all()


def test_the_ways_to_ask_for_batch_invariance(monkeypatch):
    seen = []

    def record(*operands, options, **more):
        seen.append(options.batch_invariant)
        return None, torch.zeros(1)

    monkeypatch.setattr(jitgemm, "mla_decode", record)
    operands = normal(2, 1, 4, 576), *paged(normal(70, 576)), 512
    schedule, _ = flash_mla.get_mla_metadata(operands[3], 4, 1)
    flash_mla.flash_mla_with_kvcache(*operands, schedule)
    flash_mla.flash_mla_with_kvcache(*operands, enable_batch_invariant=True)
    flash_mla.flash_mla_with_kvcache(*operands, schedule[:1])
    # vLLM gives the lengths, and yet treats the result as the current form's object.
    schedule.tile_scheduler_metadata = indices([[0] * 8])
    flash_mla.flash_mla_with_kvcache(*operands, schedule)
    assert seen == [False, True, True, True]


@pytest.mark.parametrize(
    ("key_bytes", "keywords", "code", "words"),
    [
        (584, {}, "unsupported", "584 bytes"),
        (528, {}, "unsupported", "V32_NO_ROPE"),
        (528, {"kv_format": "V41"}, "unsupported", "V41"),
        (512, {"extra_k_cache": torch.zeros(1)}, "unsupported", "extra_k_cache"),
        (512, {"heads_per_group": 8}, "unsupported", "heads_per_group"),
        (512, {"causal": True}, "invalid_argument", "causal"),
    ],
)
def test_refusals(key_bytes, keywords, code, words):
    q, cache = normal(1, 1, 4, 512), integers(1, 64, 1, key_bytes, dtype=E4M3)
    with pytest.raises(jitgemm.Error, match=words) as refusal:
        flash_mla.flash_mla_with_kvcache(
            q, cache, None, None, 512, indices=indices([[[0]]]), **keywords
        )
    assert refusal.value.code == code

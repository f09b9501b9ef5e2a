"""DeepGEMM's functions keep its layouts and conventions."""

import dataclasses

import pytest
import torch
from support import DEVICE, E4M3, assert_exact, indices, integers, nans, normal

import jitgemm
from jitgemm.compat import deep_gemm
from jitgemm.compat.deep_gemm import _settings

LAYOUTS = ["nt", "nn", "tn", "tt"]
F32 = torch.float32


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch):
    monkeypatch.setattr(_settings, "_state", dataclasses.replace(_settings._state))


def fp8(*shape, rows=1):
    """A pair whose products are exact, with that many rows to a scale, and what it stands for."""
    *batch, height, depth = shape
    values = integers(*shape, dtype=E4M3)
    scales = 2 ** integers(*batch, -(-height // rows), -(-depth // 128), dtype=F32)
    factors = scales.repeat_interleave(rows, -2).repeat_interleave(128, -1)
    return (values, scales), values.double() * factors[..., :height, :depth]


def bf16(*shape, rows=None):
    values = integers(*shape)
    return values, values.double()


def transposed(operand):
    return operand.mT if isinstance(operand, torch.Tensor) else tuple(map(transposed, operand))


each_type = pytest.mark.parametrize("make", [fp8, bf16])


@each_type
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout(make, layout):
    (a, real_a), (b, real_b), d = make(20, 256), make(144, 256, rows=128), nans(20, 144)
    a, b = transposed(a) if layout[0] == "t" else a, transposed(b) if layout[1] == "n" else b
    getattr(deep_gemm, f"{make.__name__}_gemm_{layout}")(a, b, d, compiled_dims="nk")
    assert_exact(d, real_a @ real_b.T)


@pytest.mark.parametrize(
    "recipe", [{"recipe": (1, 1, 128)}, {"recipe_a": (1, 128), "recipe_b": (1, 128)}]
)
def test_a_weight_gradient_adds_to_d(recipe):
    (a, real_a), (b, real_b), d = fp8(16, 256), fp8(32, 256), integers(16, 32, dtype=F32)
    expected = d + real_a @ real_b.T
    deep_gemm.fp8_gemm_nt(a, b, d, d, disable_ue8m0_cast=True, **recipe)
    assert_exact(d, expected)


def test_alpha_and_c():
    a, b, c = integers(16, 64), integers(32, 64), integers(16, 32, dtype=F32)
    d = nans(16, 32, dtype=F32)
    deep_gemm.bf16_gemm_nt(a, torch.nn.Parameter(b), d, c, alpha=0.5)
    assert_exact(d, c + a.double() @ b.double().T / 2)


def test_no_rows():
    deep_gemm.fp8_gemm_nt(fp8(0, 256)[0], fp8(144, 256, rows=128)[0], nans(0, 144))
    deep_gemm.m_grouped_bf16_gemm_nt_contiguous(
        integers(0, 256), integers(2, 144, 256), nans(0, 144), indices([0, 0]), use_psum_layout=True
    )


def test_skipping_the_middle_of_each_head():
    (a, real_a), (b, real_b), d = fp8(8, 128), fp8(512, 128, rows=128), nans(8, 640)
    deep_gemm.fp8_gemm_nt_skip_head_mid(a, b, d, (128, 64, 128))
    left, mid, right = d.view(8, 2, 320).split([128, 64, 128], -1)
    assert_exact(torch.cat([left, right], -1).flatten(1), real_a @ real_b.T)
    assert mid.isnan().all()


@each_type
@pytest.mark.parametrize("layout", ["nt", "nn"])
def test_rows_grouped_by_ids(make, layout):
    (a, real_a), (b, real_b), d = make(256, 256), make(3, 144, 256, rows=128), nans(256, 144)
    ids = indices([0] * 100 + [-1] * 28 + [2] * 128)
    function = getattr(deep_gemm, f"m_grouped_{make.__name__}_gemm_{layout}_contiguous")
    function(a, b if layout == "nt" else transposed(b), d, ids)
    assert_exact(d[:100], real_a[:100] @ real_b[0].T)
    assert not d[100:128].any()
    assert_exact(d[128:], real_a[128:] @ real_b[2].T)


@each_type
@pytest.mark.parametrize("zeros", [True, False])
def test_rows_grouped_by_their_ends(make, zeros):
    deep_gemm.set_mk_alignment_for_contiguous_layout(64)
    (a, real_a), (b, real_b), d = make(192, 256), make(4, 144, 256, rows=128), nans(192, 144)
    getattr(deep_gemm, f"m_grouped_{make.__name__}_gemm_nt_contiguous")(
        a, b, d, indices([0, 50, 64, 70]), use_psum_layout=True, ensure_zero_padding=zeros
    )
    assert_exact(d[:50], real_a[:50] @ real_b[1].T)
    assert_exact(d[64:70], real_a[64:70] @ real_b[3].T)
    padding = torch.cat([d[50:64], d[70:128]])
    assert (padding == 0 if zeros else padding.isnan()).all()
    assert d[128:].isnan().all()


@each_type
@pytest.mark.parametrize("name", ["m_grouped_{}_gemm_nt_masked", "{}_m_grouped_gemm_nt_masked"])
def test_masked_rows(make, name):
    (a, real_a), (b, real_b), d = make(3, 32, 256), make(3, 144, 256, rows=128), nans(3, 32, 144)
    counts = [5, 0, 32]
    getattr(deep_gemm, name.format(make.__name__))(a, b, d, indices(counts), 12)
    for group, count in enumerate(counts):
        assert_exact(d[group, :count], real_a[group, :count] @ real_b[group].T)
        assert d[group, count:].isnan().all()


def weight_gradients(c, a, b, spans):
    return c + torch.stack([a[:, start:end] @ b[:, start:end].T for start, end in spans])


@each_type
@pytest.mark.parametrize("by_ends", [False, True])
def test_groups_along_k(make, by_ends):
    (a, real_a), (b, real_b), d = make(16, 384), make(32, 384), integers(3, 16, 32, dtype=F32)
    first = 100 if by_ends else 128
    expected = weight_gradients(d, real_a, real_b, [(0, first), (128, 128), (128, 384)])
    ks, layout = (None, [100, 128, 384]) if by_ends else ([128, 0, 256],) * 2
    getattr(deep_gemm, f"k_grouped_{make.__name__}_gemm_tn_contiguous")(
        transposed(a), transposed(b), d, ks, indices(layout), d, use_psum_layout=by_ends
    )
    assert_exact(d, expected)


def test_groups_along_k_that_are_each_dense():
    ks = [128, 0, 256]
    (a, real_a), (b, real_b), d = fp8(16, 384), fp8(32, 384), integers(3, 16, 32, dtype=F32)
    expected = weight_gradients(d, real_a, real_b, [(0, 128), (128, 128), (128, 384)])
    a, b = (
        (torch.cat([part.flatten() for part in values.float().split(ks, 1)]).to(E4M3), scales)
        for values, scales in (a, b)
    )
    deep_gemm.k_grouped_fp8_gemm_nt_contiguous(a, b, d, ks, indices(ks), d)
    assert_exact(d, expected)


@pytest.mark.parametrize("expr", ["bhr,hdr->bhd", "bhd,hdr->bhr", "bhd,bhr->hdr", "bmk,bnk->mn"])
def test_einsum(expr):
    sizes = {"b": 8, "h": 2, "r": 64, "d": 32, "m": 16, "n": 32, "k": 8}
    a, b, c = (integers(*map(sizes.get, axes)) for axes in expr.replace("->", ",").split(","))
    d = torch.full_like(c, torch.nan)
    deep_gemm.einsum(expr, a, b, d, c)
    assert_exact(d, c + torch.einsum(expr, a.double(), b.double()))


def test_einsum_in_fp8():
    (a, real_a), (b, real_b), d = fp8(8, 2, 256), fp8(2, 144, 256, rows=128), nans(8, 2, 144)
    deep_gemm.fp8_einsum("bhr,hdr->bhd", a, b, d)
    assert_exact(d, torch.einsum("bhr,hdr->bhd", real_a, real_b))


@pytest.mark.parametrize(
    ("kind", "block", "use_ue8m0"),
    [
        ("token", (1, 128), False),
        ("token", (1, 128), True),
        ("channel", (128, 1), False),
        ("block", (128, 128), True),
    ],
)
def test_casts(kind, block, use_ue8m0):
    x = normal(256, 200)
    x[:128, :128] = 0
    values, scales = getattr(deep_gemm, f"per_{kind}_cast_to_fp8")(x, use_ue8m0)
    largest = torch.nn.functional.max_pool2d(x.float().abs()[None], block, ceil_mode=True)[0]
    expected = largest.clamp(min=1e-4) / 448
    torch.testing.assert_close(
        scales, expected.log2().ceil().exp2() if use_ue8m0 else expected, rtol=1e-6, atol=0
    )
    assert scales.is_contiguous()
    factors = scales.repeat_interleave(block[0], 0).repeat_interleave(block[1], 1)[:, :200]
    assert_exact(values.float(), (x * factors.reciprocal()).to(E4M3))


def test_a_cast_along_chosen_axes():
    x = normal(3, 4, 5)
    values, scales = deep_gemm.per_custom_dims_cast_to_fp8(x, (1,), False)
    torch.testing.assert_close(scales, x.float().abs().amax((0, 2)) / 448)
    torch.testing.assert_close(values.float() * scales[:, None], x.float(), rtol=2**-4, atol=1e-4)


def test_packed_exponents():
    powers = deep_gemm.ceil_to_ue8m0(torch.tensor([[0.0, 1.0, -1.001, 3e38]], device=DEVICE))
    assert powers.tolist() == [[2.0**-126, 1.0, 2.0, 2.0**127]]
    packed = deep_gemm.pack_ue8m0_to_int(powers)
    assert packed.dtype == torch.int32
    assert packed.view(torch.uint8).tolist() == [[1, 127, 128, 254]]
    assert deep_gemm.unpack_ue8m0_from_int(packed).equal(powers)

    x = normal(256, 200)
    _, scales = deep_gemm.per_token_cast_to_fp8(x, True)
    _, packed = deep_gemm.per_token_cast_to_fp8(x, True, use_packed_ue8m0=True)
    assert deep_gemm.unpack_ue8m0_from_int(packed)[:, :2].equal(scales)


def test_layouts_of_scales():
    sf = 2 ** integers(2, 5, 6, dtype=F32)
    aligned = deep_gemm.get_mn_major_tma_aligned_tensor(sf)
    assert aligned.equal(sf)
    assert aligned.stride() == (48, 1, 8)
    assert deep_gemm.get_mn_major_tma_aligned_tensor(aligned) is aligned
    assert deep_gemm.get_tma_aligned_size(5, 2) == 8

    transform = deep_gemm.transform_sf_into_required_layout
    assert transform(sf, 5, 700, (1, 128, 128), 2, is_sfa=True).stride() == (48, 1, 8)
    assert transform(sf[0], 600, 700, (128, 128)).equal(sf[0])

    packed = deep_gemm.get_mn_major_tma_aligned_packed_ue8m0_tensor(sf)
    assert packed.stride() == (16, 1, 8)
    assert deep_gemm.unpack_ue8m0_from_int(packed)[..., :6].equal(sf)

    ks = [128, 0, 512]
    packed = deep_gemm.get_k_grouped_mn_major_tma_aligned_packed_ue8m0_tensor(
        sf[0], indices(ks), ks
    )
    assert deep_gemm.unpack_ue8m0_from_int(packed.T).T[[0, 4, 5, 6, 7]].equal(sf[0])


def test_calc_diff():
    x, y = torch.tensor([1.0, 0]), torch.tensor([0, 2.0])
    pairs = (x, x), (x, y), (x, -x), (0 * x, 0 * y)
    assert [deep_gemm.testing.calc_diff(*pair) for pair in pairs] == [0, 1, 2, 0]


def test_settings_reach_the_product(monkeypatch):
    seen = []
    monkeypatch.setattr(jitgemm, "gemm", lambda options, **operands: seen.append(options))
    x, sms = integers(8, 8), deep_gemm.get_num_sms()
    deep_gemm.bf16_gemm_tn(x, x, x)
    deep_gemm.set_num_sms(1)
    assert deep_gemm.get_num_sms() == 1
    deep_gemm.set_pdl(False)
    deep_gemm.use_deterministic_algorithms(True)
    deep_gemm.bf16_gemm_nt(x, x, x)
    deep_gemm.set_num_sms(sms)
    deep_gemm.set_ignore_compile_dims(True)
    deep_gemm.bf16_gemm_nt(x, x, x)
    changed = jitgemm.Options(batch_invariant=True, dependent_launch=False)
    assert seen == [
        jitgemm.Options(specialize="mn"),
        changed._replace(specialize="nk", max_sms=1),
        changed._replace(specialize=""),
    ]
    with pytest.raises(jitgemm.Error, match=f"from 0 to {sms}"):
        deep_gemm.set_num_sms(sms + 1)


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        (lambda a: {"a": (a[0].view(torch.int8), a[1])}, "unsupported", "no fp4"),
        (lambda a: {"a": (a[0], a[1].int())}, "unsupported", "packed scales"),
        (lambda a: {"a": a[0]}, "unsupported", "pair"),
        (lambda a: {"recipe": (1, 32, 32)}, "unsupported", "128 of K"),
        (lambda a: {"epilogue": object()}, "unsupported", "epilogue"),
        (lambda a: {"recipe_a": (1, 128)}, "invalid_argument", "both recipe_a and recipe_b"),
        (lambda a: {"a": (a[0], a[1][0])}, "invalid_argument", "its scale"),
        (lambda a: {"a": (a[0], a[1][:3])}, "invalid_argument", "a_scale"),
    ],
)
def test_refusals(change, code, words):
    a, b, d = fp8(20, 256)[0], fp8(144, 256, rows=128)[0], nans(20, 144)
    with pytest.raises(jitgemm.Error, match=words) as refusal:
        deep_gemm.fp8_gemm_nt(**{"a": a, "b": b, "d": d} | change(a))
    assert refusal.value.code == code
    assert d.isnan().all()

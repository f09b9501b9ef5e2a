"""The arguments that change the result of a product or of quantize() reach the kernel."""

import pytest
import torch
from support import (
    DEVICE,
    E4M3,
    assert_exact,
    assert_near,
    dequantized,
    indices,
    integers,
    nans,
    normal,
)
from torch.nn import functional

import jitgemm
from jitgemm import Branch, Clamp, CustomEpilogue, Options, OutputScale


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_gemm_makes_an_output_of_the_inputs_type(dtype):
    a, b = integers(24, 64, dtype=dtype), integers(40, 64, dtype=dtype).T
    out = jitgemm.gemm(a, b)
    assert out.dtype == dtype
    assert_exact(out, a.double() @ b.double())


def test_eight_bit_inputs_choose_their_output():
    a, b = integers(8, 128, dtype=torch.int8), integers(16, 128, dtype=torch.int8).T
    product = a.double() @ b.double()
    assert jitgemm.gemm(a, b).dtype == torch.int32
    rows, columns = integers(8, 1, dtype=torch.float32), integers(16, dtype=torch.float32)
    scaled = jitgemm.gemm(a, b, a_scale=rows, b_scale=jitgemm.Scale(columns[:, None]).transposed())
    assert scaled.dtype == torch.bfloat16
    assert_exact(scaled, product * rows * columns)
    for dtype in ("f32", "float32", torch.float32):
        assert_exact(jitgemm.gemm(a.to(E4M3), b.to(E4M3), out_dtype=dtype).double(), product)


def test_batches_are_broadcast():
    a, b = integers(2, 1, 8, 16), integers(3, 16, 24)
    assert_exact(jitgemm.gemm(a, b), a.double() @ b.double())


def test_empty_work_is_routine():
    assert jitgemm.gemm(integers(0, 16), integers(16, 8)).shape == (0, 8)
    assert_exact(jitgemm.gemm(integers(4, 0), integers(0, 8)), torch.zeros(4, 8, device=DEVICE))


def test_the_epilogue_writes_into_a_slice():
    a, b, c, bias = integers(8, 32), integers(32, 16), integers(8, 16), integers(16)
    wide = nans(8, 48)
    beta = torch.tensor(-2.0, device=DEVICE)
    out = jitgemm.gemm(
        a, b, out=wide[:, 8:24], alpha=0.5, beta=beta, c=c, bias=bias, activation="relu"
    )
    assert out.data_ptr() == wide[:, 8:].data_ptr()
    assert_exact(out, (0.5 * a.double() @ b.double() - 2 * c + bias).relu())
    assert wide.isnan().sum() == 8 * 32


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("none", lambda x: x),
        ("relu6", functional.relu6),
        ("gelu", functional.gelu),
        ("gelu_tanh", lambda x: functional.gelu(x, approximate="tanh")),
        ("silu", functional.silu),
    ],
)
def test_each_activation_is_its_own(name, function):
    a, b = integers(16, 16), integers(16, 16)
    out = jitgemm.gemm(a, b, alpha=0.5, activation=name, out_dtype="f32")
    # The two forms of GELU differ by up to 4.7e-4.
    torch.testing.assert_close(
        out.double(), function(a.double() @ b.double() / 2), rtol=1e-5, atol=1e-4
    )


def test_a_custom_epilogue_has_named_operands():
    a, b, residual, before = integers(8, 32), integers(32, 16), integers(8, 16), nans(8, 16)
    code = "before = acc; return gain * acc + residual;"
    custom = CustomEpilogue(code, {"residual": residual}, {"gain": 3}, {"before": before})
    product = a.double() @ b.double()
    assert_exact(jitgemm.gemm(a, b, epilogue=custom), 3 * product + residual)
    assert_exact(before, product)
    assert_exact(jitgemm.gemm(a, b, epilogue="-acc"), -product)


@pytest.mark.parametrize("scaling", ["1x128", "128x1", "128x128", "row", "column", "tensor"])
def test_quantize_can_be_undone(scaling):
    x = normal(2, 130, 200)
    values, scale = jitgemm.quantize(x, scaling)
    assert values.dtype == E4M3
    assert values.float().abs().max() == 448
    assert_near(dequantized(values, scale), x, roundoff=2**-4)


def test_quantize_takes_its_rule_and_its_outputs():
    x, out, factors = (
        normal(4, 128),
        nans(4, 128, dtype=torch.float8_e5m2),
        nans(4, 1, dtype=torch.float32),
    )
    x[0] = 0
    jitgemm.quantize(x, "row", out=out, out_scale=factors, power_of_two=True, floor=57344 * 2**-20)
    assert factors[0] == 2**-20
    assert_exact(factors.log2(), factors.log2().round())
    assert_near(out.double() * factors, x, roundoff=2**-3)
    assert (
        jitgemm.quantize(x, out_dtype="i8", scale_dtype="e8m0")[1].values.dtype
        == torch.float8_e8m0fnu
    )


def test_block_scales_go_from_one_product_to_the_next():
    x, x_scale = jitgemm.quantize(normal(20, 256))
    w, w_scale = jitgemm.quantize(normal(256, 256), "128x128")
    weights = {"b": w.T, "b_scale": w_scale.transposed()}
    out_scale = OutputScale(nans(20, 2, dtype=torch.float32), (1, 128))
    hidden = jitgemm.gemm(x, a_scale=x_scale, out_scale=out_scale, **weights)
    assert hidden.dtype == E4M3
    real = dequantized(w, w_scale).T
    assert_near(dequantized(hidden, out_scale), dequantized(x, x_scale) @ real, roundoff=2**-4)
    assert_near(
        jitgemm.gemm(hidden, a_scale=out_scale, **weights), dequantized(hidden, out_scale) @ real, 2
    )


def test_each_grouping():
    a, b = integers(32, 16), integers(2, 16, 8)
    each = a.double() @ b.double()
    by_ids = jitgemm.grouped_gemm(a, b, indices([1] * 16 + [0] * 16), alignment=16)
    assert_exact(by_ids, torch.cat([each[1, :16], each[0, 16:]]))
    by_ends = jitgemm.grouped_gemm(a, b, indices([5, 32]), "offsets", alpha=2, expected_rows=9)
    assert_exact(by_ends, 2 * torch.cat([each[0, :5], each[1, 5:]]))
    by_counts = jitgemm.grouped_gemm(a.expand(2, 32, 16), b, indices([32, 3]), "counts")
    assert_exact(by_counts[0], each[0])
    assert_exact(by_counts[1, :3], each[1, :3])
    by_depth = jitgemm.grouped_gemm(a, b[0], indices([0, 16]), "depth")
    assert_exact(by_depth, torch.stack([0 * each[0], each[0]]))


def test_dual_gemm_takes_one_matrix_or_two():
    a, both = integers(8, 32), integers(48, 32).T
    sums = a.double() @ both.double()
    assert_near(jitgemm.dual_gemm(a, both), functional.silu(sums[:, :24]) * sums[:, 24:])
    woven = jitgemm.dual_gemm(a, both, pairing="interleaved", activation="relu")
    assert_exact(woven, sums[:, ::2].relu() * sums[:, 1::2])
    apart = jitgemm.dual_gemm(a, both[:, :24], both[:, 24:], epilogue="gate - up")
    assert_exact(apart, sums[:, :24] - sums[:, 24:])


def test_each_branch_has_its_own_epilogue():
    a, b, c, bias, kept = (
        integers(8, 32),
        integers(32, 16),
        integers(8, 16),
        integers(16),
        nans(8, 16),
    )
    gate, up = Branch(b, alpha=0.25, bias=bias, out=kept), Branch(b, beta=3, c=c)
    out = jitgemm.dual_gemm(a, gate, up, clamp=Clamp(limit=4, alpha=2, beta=0.5))
    product = a.double() @ b.double()
    assert_exact(kept, product / 4 + bias)
    g, u = (product / 4 + bias).clamp(max=4), (product + 3 * c).clamp(-4, 4)
    assert_near(out, g * (2 * g).sigmoid() * (u + 0.5))


def test_options_choose_the_kernel():
    a, b = integers(8, 64, dtype=torch.float32), torch.eye(64, device=DEVICE)
    a += 2**-14
    assert_exact(jitgemm.gemm(a, b), a)
    rounded = jitgemm.gemm(a, b, options=Options(math="tf32", max_sms=1))
    assert (rounded != a).any()
    assert_near(rounded, a, roundoff=2**-10)

"""What is refused, and the arrays, streams and memory of each framework."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from types import MappingProxyType

import ml_dtypes
import numpy
import pytest
import torch
from support import ON_EMULATOR, assert_exact, indices, integers, needs_gpu, python

import jitgemm
from jitgemm import Options, Scale

A, B = integers(8, 16), integers(16, 8)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"b": integers(24, 8)}, "their K is 16 and 24"),
        ({"b": integers(16)}, r"b has shape \[16\], but must be \[K, N\]"),
        ({"b": B.double()}, "b holds torch.float64, but the types are bfloat16"),
        ({"bias": integers(1, 1, 1, 1, 1, 1, 8)}, "bias has 7 axes"),
        ({"activation": "swish"}, "activation is 'swish', but must be one of: none, relu"),
        ({"out_dtype": "bf17"}, "'bf17' is not a type"),
        ({"out": integers(8, 8), "out_dtype": "f32"}, "out_dtype is given beside out"),
        ({"alpha": integers(1)}, "alpha is an array, so it must hold exactly one float32"),
        ({"options": Options(specialize="nx")}, "options.specialize is 'nx'"),
        ({"options": Options(engine="tma")}, "options.engine is 'tma'"),
        ({"options": Options(config="best")}, "best"),
        ({"bias": torch.complex(*integers(2, 8).float()).conj().imag}, "bias is a negated view"),
        ({"out": A[:, :8]}, "overlap"),
    ],
)
def test_bad_values_are_named(arguments, message):
    with pytest.raises(jitgemm.Error, match=message) as caught:
        jitgemm.gemm(**{"a": A, "b": B} | arguments)
    assert pickle.loads(pickle.dumps(caught.value)).code == "invalid_argument"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"a": [[1.0]]}, "a has the type list"),
        ({"bias": 1}, "bias has the type int"),
        ({"alpha": "2"}, "alpha has the type str, but must be a number"),
        ({"a_scale": Scale(A, 128)}, "a_scale.block has the type int"),
        ({"a_scale": (A, (1, 128))}, "a_scale has the type tuple"),
        ({"options": "fast"}, "options has the type str"),
        ({"options": {"max_sms": 2}}, "options has the type dict, but must be jitgemm.Options"),
        ({"a_scale": {"values": A}}, "a_scale has the type dict, but must be jitgemm.Scale"),
        ({"epilogue": {"code": "acc"}}, "type dict, but must be jitgemm.CustomEpilogue"),
        ({"out_scale": Scale(A)}, "type jitgemm.Scale, but must be jitgemm.OutputScale"),
        ({"options": Options(dependent_launch=None)}, "options.dependent_launch is None"),
        ({"bias": integers(8).to_sparse()}, "bias is not a dense array"),
        ({"bias": integers(8).to("meta")}, "bias is not a dense array"),
    ],
)
def test_bad_types_are_named(arguments, message):
    with pytest.raises(TypeError, match=message):
        jitgemm.gemm(**{"a": A, "b": B} | arguments)


def test_none_never_stands_for_a_default_that_is_on():
    ids, weights = indices([[0]] * 8), integers(8, 1, dtype=torch.float32)
    calls = [
        lambda: jitgemm.dual_gemm(A, B, B, activation=None),
        lambda: jitgemm.fused_moe(A, B.T[None], B[None, :, :4], ids, weights, activation=None),
        lambda: jitgemm.mla_decode(integers(1, 1, 4, 576), integers(1, 16, 576), causal=None),
        lambda: jitgemm.permute_weights(integers(1, 16, 64), None),
    ]
    for call in calls:
        with pytest.raises(TypeError, match="is None; give a value"):
            call()


def test_the_host_never_waits_for_a_number():
    with pytest.raises(TypeError, match=r"factor has the type .*, since the host reads it"):
        jitgemm.route(A, 2, factor=integers(1, dtype=torch.float32))


def test_no_activation_keeps_a_product_of_integers_exact():
    a, b = A.to(torch.int8), B.to(torch.int8)
    assert jitgemm.gemm(a, b, activation="none").dtype == torch.int32
    grouped = jitgemm.grouped_gemm(a, b[None], indices([8]), "offsets", activation="none")
    assert grouped.dtype == torch.int32


def test_pickles_name_no_private_module():
    assert b"._" not in pickle.dumps([Options(), jitgemm.Clamp(), jitgemm.Error("")])


def test_a_mistake_in_an_epilogue_has_its_own_code():
    with pytest.raises(jitgemm.Error, match="residal") as caught:
        jitgemm.gemm(A, B, epilogue="acc + residal")
    assert caught.value.code == "compile_failed"


def test_a_gradient_is_never_dropped():
    weights = torch.nn.Parameter(B)
    with pytest.raises(jitgemm.Error, match=r"gate\.b requires a gradient"):
        jitgemm.dual_gemm(A, jitgemm.Branch(weights))
    with pytest.raises(jitgemm.Error, match="b requires a gradient"):
        jitgemm.gemm(A, weights, out=integers(8, 8))
    with pytest.raises(jitgemm.Error, match="requires a gradient"):
        jitgemm.gemm(A, weights, epilogue="-acc")
    with torch.no_grad():
        assert_exact(jitgemm.gemm(A, weights, out=integers(8, 8)), A.double() @ B.double())


def test_the_workspace_comes_from_pytorch():
    a, b, out = integers(9, 1023), integers(1023, 9), integers(9, 9)
    size = jitgemm.plan(
        {"m": 9, "n": 9, "k": 1023, "layout": "nn", "engine": "wgmma"}
    ).workspace_bytes
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True
    ) as profile:
        jitgemm.gemm(a, b, out=out, options=Options(engine="wgmma"))
    assert_exact(out, a.double() @ b.double())
    taken = max(
        max(event.cpu_memory_usage, event.device_memory_usage) for event in profile.events()
    )
    assert 0 < size <= taken


def test_threads_call_at_once():
    operands = [integers(8, 16) for _ in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for a, out in zip(operands, pool.map(lambda a: jitgemm.gemm(a, B), operands), strict=True):
            assert_exact(out, a.double() @ B.double())


def test_no_framework_is_imported_unasked():
    assert (
        python("-c", "import sys, jitgemm; print({'torch', 'numpy'} & set(sys.modules))")
        == "set()\n"
    )


@pytest.fixture
def arrays():
    return numpy if ON_EMULATOR else pytest.importorskip("cupy")


@pytest.mark.parametrize("dtype", [numpy.float16, numpy.float32, ml_dtypes.bfloat16])
def test_cupy_or_numpy_arrays(arrays, dtype):
    a, b = (numpy.random.default_rng(seed).integers(-2, 3, (9, 31)) for seed in (1, 2))
    out = jitgemm.gemm(arrays.asarray(a.astype(dtype))[::-1], arrays.asarray(b.astype(dtype)).T)
    assert isinstance(out, arrays.ndarray)
    assert out.dtype == dtype
    assert out.astype("float32").tolist() == (a[::-1] @ b.T).tolist()


def test_cupy_or_numpy_allocates_outputs_and_workspaces(arrays):
    x = arrays.arange(-127, 1, dtype="float32").reshape(2, 64)
    values, scale = jitgemm.quantize(x, "tensor", out_dtype="i8")
    assert (values.tolist(), scale.values.tolist()) == (x.tolist(), [1])


def test_a_read_only_output_is_refused():
    a = numpy.ones((8, 8), "float16")
    with pytest.raises(jitgemm.Error, match="out is read-only"):
        jitgemm.gemm(a, a, out=numpy.frombuffer(bytes(128), "float16").reshape(8, 8))


@needs_gpu
def test_operands_on_the_cpu_are_refused():
    with pytest.raises(jitgemm.Error, match="b is on the CPU, but the first operand is on GPU 0"):
        jitgemm.gemm(A, B.cpu())
    with pytest.raises(jitgemm.Error, match="not device memory"):
        jitgemm.gemm(A.cpu(), B.cpu())


@needs_gpu
def test_pytorch_captures_a_first_call_on_its_stream():
    a, b = integers(40, 8191), integers(8191, 24)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        out = jitgemm.gemm(a, b)
    for _ in range(2):
        a.copy_(integers(40, 8191))
        graph.replay()
        assert_exact(out, a.double() @ b.double())


@needs_gpu
def test_cupy_captures_a_call_on_its_stream():
    cupy = pytest.importorskip("cupy")
    a, out = cupy.ones((8, 8), "float16"), cupy.zeros((8, 8), "float16")
    cupy.cuda.Device().synchronize()
    with cupy.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        jitgemm.gemm(a, a, out=out)
        graph = stream.end_capture()
        assert not out.any()
        graph.launch(stream)
        assert (out == 8).all()


def test_numpys_numbers_and_any_mapping_are_taken():
    epilogue = jitgemm.CustomEpilogue("acc + k", scalars=MappingProxyType({"k": numpy.float32(3)}))
    out = jitgemm.gemm(A, B, alpha=numpy.float32(2), epilogue=epilogue)
    assert_exact(out, A.double() @ B.double() * 2 + 3)


def test_a_dual_product_broadcasts_its_gate_and_its_up():
    assert jitgemm.dual_gemm(A, B[None], integers(2, 16, 8)).shape == (2, 8, 8)


def test_quantize_takes_only_an_array_for_its_scales():
    with pytest.raises(TypeError, match="out_scale has the type OutputScale"):
        jitgemm.quantize(A, out_scale=jitgemm.OutputScale(A))

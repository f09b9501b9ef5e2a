"""Calls within torch.compile(fullgraph=True) give what they give outside it."""

import pytest
import torch
from support import DEVICE, assert_exact, indices, integers, nans, needs_gpu, normal, python
from torch.fx.experimental.proxy_tensor import make_fx

import jitgemm
import jitgemm.torch
from jitgemm import Branch, Clamp, CustomEpilogue, ExpertWeights, Options


@pytest.fixture(autouse=True)
def _fresh():
    torch.compiler.reset()


def assert_alike(function, *operands, **settings):
    """Operands that it writes are compared too."""
    copies = [one.clone() for one in operands]
    eager = function(*copies)
    traced = torch.compile(function, fullgraph=True, **{"backend": "aot_eager"} | settings)(
        *operands
    )
    for got, expected in zip((*traced, *operands), (*eager, *copies), strict=True):
        assert_exact(got.float(), expected.float())


def test_products_through_inductor():
    def function(a, b, total, kept):
        hidden = jitgemm.dual_gemm(a + 1, Branch(b, out=kept), b, clamp=Clamp(limit=float("inf")))
        jitgemm.gemm(hidden, b.T, c=total, out=total, alpha=0.5, options=Options(max_sms=2))
        return (total * 2,)

    assert_alike(
        function,
        integers(8, 32),
        integers(32, 16),
        integers(8, 32),
        nans(8, 16),
        backend="inductor",
    )


def test_custom_epilogues_and_groups():
    def function(a, b, ends, out, extra):
        custom = CustomEpilogue(
            "extra = acc; return acc * gain + x;", {"x": a}, {"gain": 3}, {"extra": extra}
        )
        jitgemm.grouped_gemm(a, b, ends, "offsets", out=out, epilogue=custom)
        return ()

    assert_alike(
        function,
        integers(8, 16),
        integers(2, 16, 16),
        indices([2, 6]),
        integers(8, 16),
        integers(8, 16),
    )


def test_a_quantised_mixture_of_experts():
    def function(x, logits, w):
        ids, weights = jitgemm.route(logits, 2, renormalize=True)
        values, scale = jitgemm.quantize(w, "128x128")
        second = ExpertWeights(jitgemm.permute_weights(values), scale, order="permuted_16")
        return ids, jitgemm.fused_moe(
            x, ExpertWeights(values, scale), second, ids, weights, gating="gate_only"
        )

    assert_alike(function, normal(4, 128), normal(4, 3), normal(3, 128, 128))


def test_attention():
    def function(keys, cache, q, table, lengths, slots):
        jitgemm.mla_append(keys[:, :512], keys[:, 512:], slots, cache)
        return jitgemm.mla_decode(q, cache, table, lengths)

    cache, q = normal(2, 16, 576), normal(1, 1, 4, 576)
    assert_alike(function, normal(1, 576), cache, q, indices([[1]]), indices([3]), indices([18]))


def test_one_graph_serves_every_number_of_rows():
    graphs = []

    def backend(graph, _):
        graphs.append(graph)
        return graph

    b = integers(16, 8)
    function = torch.compile(
        lambda a: jitgemm.gemm(a, b, alpha=2.0), fullgraph=True, dynamic=True, backend=backend
    )
    for a in (integers(3, 16), integers(5, 16), integers(30, 16)):
        assert_exact(function(a), 2 * a.double() @ b.double())
    assert len(graphs) == 1


def test_gradients():
    a, b = integers(8, 16).requires_grad_(), integers(16, 24).requires_grad_()
    function = torch.compile(
        lambda a, b: jitgemm.gemm(a, b, activation="relu"), fullgraph=True, backend="aot_eager"
    )
    ours = torch.autograd.grad(function(a, b).sum(), (a, b))
    for got, expected in zip(ours, torch.autograd.grad((a @ b).relu().sum(), (a, b)), strict=True):
        assert_exact(got, expected)


def test_the_first_call_of_a_process_may_be_traced():
    script = f"""
import jitgemm, torch
a = torch.ones(8, 8, device={DEVICE!r})
square = torch.compile(lambda a: jitgemm.gemm(a, a), fullgraph=True, backend="aot_eager")
print(square(square(a))[0, 0].item())
"""
    assert python("-c", script) == "512.0\n"


def test_the_operators_keep_pytorchs_rules():
    a, b, out = integers(8, 16), integers(16, 8), integers(8, 8)
    arguments = "{'a':(0,0),'b':(0,1),'out':(1,0),'alpha':(2,0)}", [a, b], [out], [2.0], []
    assert set(torch.library.opcheck(torch.ops.jitgemm.gemm, arguments).values()) == {"SUCCESS"}


@needs_gpu
def test_inductors_own_cuda_graphs():
    b = integers(4096, 16)
    function = torch.compile(
        lambda a: jitgemm.gemm(a + 1, b), fullgraph=True, mode="reduce-overhead"
    )
    for _ in range(4):
        a = integers(8, 4096)
        assert_exact(function(a), (a.double() + 1) @ b.double())


def test_make_fx_records_the_call():
    b = integers(16, 8)
    traced, a = make_fx(lambda a: jitgemm.gemm(a, b))(integers(8, 16)), integers(8, 16)
    assert_exact(traced(a), a.double() @ b.double())


def test_jit_trace_is_refused():
    with pytest.raises(jitgemm.Error, match=r"use torch\.export"):
        torch.jit.trace(lambda a: jitgemm.gemm(a, a.T), (integers(8, 16),))


def test_export_records_the_call(tmp_path):
    class Gram(torch.nn.Module):
        def forward(self, a):
            return jitgemm.gemm(a, a.T)

    exported, a = torch.export.export(Gram(), (integers(8, 16),)), integers(8, 16)
    assert_exact(exported.module()(a), a.double() @ a.double().T)

    torch.export.save(exported, tmp_path / "gram.pt2")
    script = f"""
import jitgemm.torch, torch
gram = torch.export.load({str(tmp_path / "gram.pt2")!r}).module()
print(gram(torch.ones(8, 16, dtype=torch.bfloat16, device={DEVICE!r}))[0, 0].item())
"""
    assert python("-c", script) == "16.0\n"


def test_a_traced_call_takes_no_dict_for_a_record():
    def function(a, kept):
        return jitgemm.gemm(a, a.T, epilogue={"code": "e = acc; return 0;", "outputs": {"e": kept}})

    with pytest.raises(TypeError, match=r"must be jitgemm\.CustomEpilogue"):
        torch.compile(function, fullgraph=True, backend="eager")(integers(8, 16), integers(8, 8))

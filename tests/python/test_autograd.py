"""The gradient of gemm(), against PyTorch's own in fp64."""

import pytest
import torch
from support import assert_exact, assert_near, integers

import jitgemm


def gradients(function, operands, seed):
    leaves = [one.detach().requires_grad_() for one in operands]
    out = function(*leaves)
    return out, *torch.autograd.grad(out, leaves, seed.to(out.dtype))


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((8, 16), (16, 24)),
        ((2, 8, 16), (16, 24)),
        ((8, 16), (2, 16, 24)),
        ((2, 1, 8, 16), (3, 16, 24)),
    ],
)
def test_every_operand_gets_its_gradient(left, right):
    operands = integers(*left), integers(*right), integers(8, 24), integers(24, dtype=torch.float32)
    seed = integers(*(operands[0] @ operands[1]).shape)
    ours = gradients(
        lambda a, b, c, bias: jitgemm.gemm(
            a, b, alpha=2, beta=-1, c=c, bias=bias, activation="relu"
        ),
        operands,
        seed,
    )
    theirs = gradients(
        lambda a, b, c, bias: (2 * a @ b - c + bias).relu(),
        [one.double() for one in operands],
        seed,
    )
    for got, expected in zip(ours, theirs, strict=True):
        assert_exact(got, expected)


def test_a_wider_output_and_a_second_derivative():
    def penalty(multiply, a, b):
        a, b = a.detach().requires_grad_(), b.detach().requires_grad_()
        (first,) = torch.autograd.grad(multiply(a, b).square().sum(), a, create_graph=True)
        return torch.autograd.grad(first.sum(), b)[0]

    a, b = integers(8, 16), integers(16, 8)
    ours = penalty(lambda a, b: jitgemm.gemm(a, b, out_dtype="f32"), a, b)
    assert_near(ours, penalty(torch.matmul, a.double(), b.double()), 2)


def test_new_numbers_of_tokens_do_not_each_cost_a_compile():
    weight = integers(32, 64).requires_grad_()

    def kernels_after(tokens):
        jitgemm.gemm(integers(tokens, 64).requires_grad_(), weight.T).backward(integers(tokens, 32))
        return jitgemm.statistics().compiles + jitgemm.statistics().disk_hits

    first = kernels_after(40)
    assert [kernels_after(tokens) for tokens in (41, 42, 43)] == [first] * 3

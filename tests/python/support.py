"""Operands on the GPU, or under the emulator on the CPU, and comparisons with fp64."""

import os
import subprocess
import sys

import pytest
import torch

ON_EMULATOR = "JITGEMM_DRIVER" in os.environ
DEVICE = "cpu" if ON_EMULATOR else "cuda"
E4M3 = torch.float8_e4m3fn
needs_gpu = pytest.mark.skipif(ON_EMULATOR, reason="needs a GPU")


def integers(*shape, dtype=torch.bfloat16):
    """Small ones, whose products and sums are exact in fp32."""
    return torch.randint(-2, 3, shape).to(dtype).to(DEVICE)


def normal(*shape, dtype=torch.bfloat16):
    return torch.randn(shape).to(dtype).to(DEVICE)


def indices(values):
    return torch.tensor(values, dtype=torch.int32, device=DEVICE)


def nans(*shape, dtype=torch.bfloat16):
    return torch.full(shape, torch.nan, device=DEVICE).to(dtype)


def assert_exact(got, expected):
    """`got` is `expected`, rounded once."""
    torch.testing.assert_close(got, expected.to(got.dtype), rtol=0, atol=0)


def assert_near(got, expected, roundings=1, roundoff=2**-8):
    """Allows for that many roundings of values as large as the largest."""
    bound = roundings * roundoff * expected.abs().max().item()
    assert bound > 0
    torch.testing.assert_close(got.double(), expected.double(), rtol=0, atol=bound)


def dequantized(values, scale):
    factors = scale.values.double()
    if scale.block is not None:
        factors = factors.repeat_interleave(scale.block[0], -2).repeat_interleave(
            scale.block[1], -1
        )
        factors = factors[..., : values.shape[-2], : values.shape[-1]]
    return values.double() * factors


def attention(q, keys, scale, latent=512):
    """The output and the lse of rows `q` that each see all of `keys`."""
    scores = q.double() @ keys.double().mT * scale
    return scores.softmax(-1) @ keys.double()[:, :latent], scores.logsumexp(-1)


def layer(x, w1, w2, ids, weights, activation=lambda z: torch.nn.functional.silu(z[0]) * z[1]):
    """A mixture of experts. `activation` takes the two halves of the first product."""
    out = torch.zeros(x.shape, dtype=torch.float64, device=DEVICE)
    for token, row in enumerate(ids.tolist()):
        for slot, expert in enumerate(row):
            if expert >= 0:
                z = (w1[expert].double() @ x[token].double()).view(2, -1)
                out[token] += weights[token, slot].double() * (w2[expert].double() @ activation(z))
    return out


def python(*arguments, status=0, **environment):
    """Runs another interpreter, and returns what it prints."""
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        text=True,
        capture_output=True,
        timeout=500,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout

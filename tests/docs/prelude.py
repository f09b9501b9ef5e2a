"""What the Python fragments of the docs take for granted, and what fits them to the emulator."""

import functools

import torch

import jitgemm
import jitgemm.torch


def names():
    def normal(*shape):
        return torch.randn(shape, dtype=torch.bfloat16)

    return {
        "jitgemm": jitgemm,
        "x": normal(16, 128),
        "w": normal(256, 128),
        "bias": normal(256),
        "d": normal(16, 256),
        "model": torch.nn.Sequential(torch.nn.Linear(128, 256, dtype=torch.bfloat16)),
    }


def _small(make):
    """In place of a CUDA tensor, makes a CPU one whose large sizes are divided by 32."""

    def make_small(*shape, **keywords):
        if keywords.get("device") == "cuda":
            sizes = shape if isinstance(shape[0], int) else shape[0]
            shape = [size // 32 if size >= 1024 else size for size in sizes]
            keywords["device"] = "cpu"
        return make(*shape, **keywords)

    return make_small


def fit_to_emulator(monkeypatch):
    for name in ("randn", "rand", "empty", "zeros", "ones"):
        monkeypatch.setattr(torch, name, _small(getattr(torch, name)))
    # It plans every problem, but compiles none.
    monkeypatch.setattr(jitgemm, "prewarm", functools.partial(jitgemm.prewarm, check_only=True))

"""PyTorch modules that run on jitgemm, and `swap`, which puts them into a model."""

from jitgemm.torch._modules import GatedMlp, Linear
from jitgemm.torch._swap import swap

__all__ = ["GatedMlp", "Linear", "swap"]

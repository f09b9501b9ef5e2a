"""PyTorch modules that run on jitgemm, and `swap`, which puts them into a model.

Importing it also defines the operators that an exported program needs.
"""

from jitgemm.torch import _framework  # noqa: F401
from jitgemm.torch._modules import GatedMlp, Linear
from jitgemm.torch._swap import swap

__all__ = ["GatedMlp", "Linear", "swap"]

# A pickled model names its classes by their module, which should be one that stays.
GatedMlp.__module__ = Linear.__module__ = __name__

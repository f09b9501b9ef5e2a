"""Matrix products, mixtures of experts and latent attention, generated and compiled at run time.

The functions take PyTorch tensors and CuPy arrays. They queue their work on the current stream,
and take any memory that they need from the caller's allocator.
"""

import os

from jitgemm._attention import mla_append, mla_decode
from jitgemm._core import Kernel, Plan, PrewarmFailure, PrewarmReport, Statistics, statistics
from jitgemm._core import version as __version__
from jitgemm._experts import fused_moe, permute_weights, route
from jitgemm._planning import plan, prewarm, source
from jitgemm._products import dual_gemm, gemm, grouped_gemm
from jitgemm._quantize import quantize
from jitgemm._types import (
    Branch,
    Clamp,
    CustomEpilogue,
    Error,
    ExpertWeights,
    Options,
    OutputScale,
    Scale,
)

__all__ = [
    "Branch",
    "Clamp",
    "CustomEpilogue",
    "Error",
    "ExpertWeights",
    "Kernel",
    "Options",
    "OutputScale",
    "Plan",
    "PrewarmFailure",
    "PrewarmReport",
    "Scale",
    "Statistics",
    "__version__",
    "dual_gemm",
    "fused_moe",
    "gemm",
    "grouped_gemm",
    "mla_append",
    "mla_decode",
    "permute_weights",
    "plan",
    "prewarm",
    "quantize",
    "route",
    "source",
    "statistics",
]

# Under `jitgemm emulate` no framework can allocate through the driver, so arrays on the CPU serve.
if "JITGEMM_DRIVER" in os.environ:
    os.environ.setdefault("JITGEMM_EMULATOR_HOST_MEMORY", "1")

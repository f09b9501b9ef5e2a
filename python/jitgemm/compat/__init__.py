"""Other libraries' interfaces, as thin layers over jitgemm. They take PyTorch tensors."""

from jitgemm.compat import deep_gemm, flash_mla
from jitgemm.compat._cover import enable
from jitgemm.compat._experts import fused_experts

__all__ = ["deep_gemm", "enable", "flash_mla", "fused_experts"]

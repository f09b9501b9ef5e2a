"""FlashMLA as `sgl_kernel.flash_mla` and vLLM's older wrapper present it."""

from jitgemm.compat.flash_mla import FlashMLASchedMeta, flash_mla_with_kvcache_fp8, get_mla_metadata

__all__ = ["FlashMLASchedMeta", "flash_mla_with_kvcache", "get_mla_metadata"]

flash_mla_with_kvcache = flash_mla_with_kvcache_fp8

"""FlashMLA as vLLM's wrapper presents it."""

from jitgemm.compat.flash_mla import (
    FlashMLASchedMeta,
    flash_mla_with_kvcache,
    flash_mla_with_kvcache_fp8,
    get_mla_metadata,
    get_mla_metadata_dense_fp8,
)

__all__ = [
    "FlashMLASchedMeta",
    "flash_mla_with_kvcache",
    "flash_mla_with_kvcache_fp8",
    "get_mla_metadata",
    "get_mla_metadata_dense_fp8",
    "is_flashmla_dense_supported",
]


def is_flashmla_dense_supported() -> tuple[bool, str | None]:
    """The sparse backend keeps its own answer, since it also needs FlashMLA's prefill."""
    return True, None

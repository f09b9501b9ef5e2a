"""FlashMLA's decode, with the arguments that vLLM's and SGLang's forks add."""

import dataclasses
import math
from typing import Any

import torch
from torch import Tensor

import jitgemm
from jitgemm import Error
from jitgemm.compat._refusals import refuse_given, unsupported

__all__ = [
    "FlashMLASchedMeta",
    "flash_mla_with_kvcache",
    "flash_mla_with_kvcache_fp8",
    "get_mla_decoding_metadata",
    "get_mla_metadata",
    "get_mla_metadata_dense_fp8",
]

#: The widths of q and of a key, for each kv_format that jitgemm reads. Other formats have keys of
#: 528 bytes too, so that one has to be named.
_PACKED_WIDTHS = {None: (576, 656), "V32": (576, 656), "V32_NO_ROPE": (512, 528)}


@dataclasses.dataclass
class FlashMLASchedMeta:
    """Stays empty, since jitgemm's kernel makes its own schedule."""

    have_initialized: bool = False
    config: Any = None
    tile_scheduler_metadata: Tensor | None = None
    num_splits: Tensor | None = None


def get_mla_decoding_metadata(seqlens_k: Tensor, *sizes: Any, **more: Any) -> tuple[Tensor, Tensor]:
    """Zeros in the shapes of a schedule, which engines copy into their graphs' buffers."""
    # Two parts, since one would ask for unsplit sequences.
    parts = seqlens_k.new_zeros((2, 8), dtype=torch.int32)
    return parts, parts.new_zeros(seqlens_k.shape[0] + 1)


def get_mla_metadata(
    cache_seqlens: Tensor | None = None, *sizes: Any, **more: Any
) -> tuple[FlashMLASchedMeta, None] | tuple[Tensor, Tensor]:
    """Without lengths, the current form's empty object and None; with them, the old tensors."""
    if cache_seqlens is None:
        return FlashMLASchedMeta(), None
    return get_mla_decoding_metadata(cache_seqlens)


get_mla_metadata_dense_fp8 = get_mla_metadata


def _has_one_part(schedule: object) -> bool:
    """That is how vLLM asks for results that do not depend on the batch."""
    parts = getattr(schedule, "tile_scheduler_metadata", schedule)
    return isinstance(parts, Tensor) and parts.shape[:1] == (1,)


def _keys(q: Tensor, k_cache: Tensor, is_fp8: bool | None, kv_format: str | None) -> Tensor:
    if k_cache.element_size() > 1:
        if is_fp8 or kv_format is not None:
            raise Error(f"k_cache is {k_cache.dtype}, but is_fp8_kvcache or kv_format says fp8")
        return k_cache
    widths = (q.shape[-1], k_cache.shape[-1])
    is_plain = kv_format is None and widths[0] == widths[1]
    if not is_plain and widths != _PACKED_WIDTHS.get(kv_format):
        raise unsupported(
            f"k_cache has keys of {widths[1]} bytes for a q of width {widths[0]}, and kv_format is "
            f"{kv_format!r}, but jitgemm reads e4m3 keys as wide as q, 656 bytes for a width of "
            "576, and 528 bytes for 512 as 'V32_NO_ROPE'"
        )
    is_raw = k_cache.dtype in (torch.uint8, torch.int8)
    return k_cache.view(torch.float8_e4m3fn) if is_raw else k_cache


def flash_mla_with_kvcache(
    q: Tensor,
    k_cache: Tensor,
    block_table: Tensor | None,
    cache_seqlens: Tensor | None,
    head_dim_v: int,
    tile_scheduler_metadata: FlashMLASchedMeta | Tensor | None = None,
    num_splits: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    is_fp8_kvcache: bool | None = None,
    indices: Tensor | None = None,
    attn_sink: Tensor | None = None,
    extra_k_cache: Tensor | None = None,
    extra_indices_in_kvcache: Tensor | None = None,
    topk_length: Tensor | None = None,
    extra_topk_length: Tensor | None = None,
    out: Tensor | None = None,
    *,
    descale_q: Tensor | None = None,
    descale_k: Tensor | None = None,
    enable_batch_invariant: bool = False,
    kv_format: str | None = None,
    use_legacy: bool = False,
    **others: object,
) -> tuple[Tensor, Tensor]:
    """Returns the output [batch, queries, heads, head_dim_v] and the lse [batch, heads, queries].

    A row that sees no key gets zeros, and an lse of plus infinity.
    """
    refuse_given(
        {
            "extra_k_cache": extra_k_cache,
            "extra_indices_in_kvcache": extra_indices_in_kvcache,
            "extra_topk_length": extra_topk_length,
            **others,
        }
    )
    if indices is not None:
        if causal:
            raise Error("causal is True, but with indices each query's list says what it sees")
        block_table = cache_seqlens = None
    is_invariant = enable_batch_invariant or _has_one_part(tile_scheduler_metadata)
    with torch.no_grad():
        out, lse = jitgemm.mla_decode(
            q,
            _keys(q, k_cache, is_fp8_kvcache, kv_format),
            block_table,
            cache_seqlens,
            latent=head_dim_v,
            scale=softmax_scale,
            causal=bool(causal),
            indices=indices,
            index_counts=topk_length,
            sinks=attn_sink,
            q_scale=descale_q,
            cache_scale=descale_k,
            out=out,
            options=jitgemm.Options(batch_invariant=is_invariant),
        )
    return out, lse.nan_to_num_(nan=math.nan, posinf=math.inf, neginf=math.inf)


def flash_mla_with_kvcache_fp8(
    q: Tensor,
    k_cache: Tensor,
    block_table: Tensor | None,
    cache_seqlens: Tensor | None,
    head_dim_v: int,
    tile_scheduler_metadata: FlashMLASchedMeta | Tensor | None = None,
    num_splits: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    descale_q: Tensor | None = None,
    descale_k: Tensor | None = None,
    *rest: Any,
    **keywords: Any,
) -> tuple[Tensor, Tensor]:
    """The same, for any type, in the forks' order: the descales come before is_fp8_kvcache."""
    return flash_mla_with_kvcache(
        q,
        k_cache,
        block_table,
        cache_seqlens,
        head_dim_v,
        tile_scheduler_metadata,
        num_splits,
        softmax_scale,
        causal,
        *rest,
        descale_q=descale_q,
        descale_k=descale_k,
        **keywords,
    )

"""DeepGEMM's layouts of scales. jitgemm reads any strides, but engines rely on these."""

from collections.abc import Sequence

import torch
from torch import Tensor

from jitgemm import Error
from jitgemm.compat._refusals import refuse_given, unsupported
from jitgemm.compat.deep_gemm._operands import check_scales, rows_of_block
from jitgemm.compat.deep_gemm._settings import (
    get_mk_alignment_for_contiguous_layout,
    set_mk_alignment_for_contiguous_layout,
)
from jitgemm.compat.deep_gemm.utils.math import align, ceil_div, pack_ue8m0_to_int

# DeepGEMM has transform_sf_into_required_layout only at its top level. If the switch put it here
# too, the peer's star imports would carry it over the peer's own, which some calls must reach.
__all__ = [
    "get_k_alignment_for_contiguous_layout",
    "get_k_grouped_mn_major_tma_aligned_packed_ue8m0_tensor",
    "get_m_alignment_for_contiguous_layout",
    "get_mk_alignment_for_contiguous_layout",
    "get_mn_major_tma_aligned_packed_ue8m0_tensor",
    "get_mn_major_tma_aligned_tensor",
    "get_theoretical_mk_alignment_for_contiguous_layout",
    "get_tma_aligned_size",
    "set_mk_alignment_for_contiguous_layout",
]

get_m_alignment_for_contiguous_layout = get_mk_alignment_for_contiguous_layout
get_k_alignment_for_contiguous_layout = get_mk_alignment_for_contiguous_layout


def get_theoretical_mk_alignment_for_contiguous_layout(
    expected_m: int | None = None, num_groups: int | None = None
) -> int:
    return 128


def get_tma_aligned_size(x: int, element_size: int) -> int:
    return align(x, 16 // element_size)


def get_mn_major_tma_aligned_tensor(sf: Tensor) -> Tensor:
    """`sf` [MN, blocks] or [G, MN, blocks], with its columns contiguous and 16-byte aligned."""
    if sf.dim() not in (2, 3):
        raise Error(f"sf has shape {list(sf.shape)}, but must be [MN, blocks] or [G, MN, blocks]")
    pitch = get_tma_aligned_size(sf.shape[-2], sf.element_size())
    strides = (pitch * sf.shape[-1], 1, pitch)[-sf.dim() :]
    return sf if sf.stride() == strides else sf.new_empty_strided(sf.shape, strides).copy_(sf)


def _packed(sf: Tensor) -> Tensor:
    return pack_ue8m0_to_int(torch.nn.functional.pad(sf, (0, -sf.shape[-1] % 4)))


def get_mn_major_tma_aligned_packed_ue8m0_tensor(
    sf: Tensor, psum_layout: Tensor | None = None
) -> Tensor:
    refuse_given({"psum_layout": psum_layout})
    return get_mn_major_tma_aligned_tensor(_packed(sf))


def get_k_grouped_mn_major_tma_aligned_packed_ue8m0_tensor(
    sf: Tensor,
    grouped_layout: Tensor,
    ks_cpu: Sequence[int] | None,
    gran_k: int = 128,
    k_alignment: int | None = None,
    use_psum_layout: bool = False,
    **others: object,
) -> Tensor:
    """Packs `sf` [blocks of all the groups, MN] along its first axis, each group by itself."""
    refuse_given({"use_psum_layout": use_psum_layout, **others})
    if not ks_cpu:
        raise unsupported("ks_cpu is empty, but this layout needs the groups' sizes on the host")
    groups = sf.split([ceil_div(k, gran_k) for k in ks_cpu])  # type: ignore[no-untyped-call]
    return torch.cat([_packed(group.mT).mT for group in groups]).contiguous()


def transform_sf_into_required_layout(
    sf: Tensor,
    mn: int,
    k: int,
    recipe: Sequence[int],
    num_groups: int | None = None,
    is_sfa: bool | None = None,
    disable_ue8m0_cast: bool = False,
    psum_layout: Tensor | None = None,
) -> Tensor:
    """As on Hopper, where scales keep their values and are never packed."""
    if len(recipe) == 3:
        if is_sfa is None:
            raise Error("recipe has sizes for both operands, so is_sfa must say whose sf is")
        recipe = (recipe[0 if is_sfa else 1], recipe[2])
    rows = rows_of_block(recipe)
    check_scales(sf, "sf")
    shape = [*([] if num_groups is None else [num_groups]), ceil_div(mn, rows), ceil_div(k, 128)]
    if list(sf.shape) != shape:
        raise Error(f"sf has shape {list(sf.shape)}, but the recipe and the sizes need {shape}")
    return get_mn_major_tma_aligned_tensor(sf) if rows == 1 else sf

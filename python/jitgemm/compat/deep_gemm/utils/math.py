"""DeepGEMM's casts to fp8, which return the values and their scales."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

import jitgemm
from jitgemm import Error
from jitgemm.compat._refusals import unsupported

__all__ = [
    "align",
    "ceil_div",
    "ceil_to_ue8m0",
    "pack_ue8m0_to_int",
    "per_block_cast_to_fp8",
    "per_channel_cast_to_fp8",
    "per_custom_dims_cast_to_fp8",
    "per_token_cast_to_fp8",
    "unpack_ue8m0_from_int",
]

_MANTISSA_BITS = 23


def ceil_div(x: int, y: int) -> int:
    return -(-x // y)


def align(x: int, y: int) -> int:
    return ceil_div(x, y) * y


def ceil_to_ue8m0(x: Tensor) -> Tensor:
    """The least power of two from 2^-126 to 2^127 that is not below |x|."""
    bits = x.float().abs().clamp(2.0**-126, 2.0**127).view(torch.int32)
    mantissa = (1 << _MANTISSA_BITS) - 1
    return ((bits + mantissa) & ~mantissa).view(torch.float32)


def pack_ue8m0_to_int(x: Tensor) -> Tensor:
    """Each four exponents along the last axis as an int32, with the first in the low byte."""
    if x.dtype != torch.float32 or x.shape[-1] % 4:
        raise Error(f"x is {x.dtype} {list(x.shape)}, but must be float32 with rows of whole fours")
    exponents = x.view(torch.int32) >> _MANTISSA_BITS
    return (
        exponents.to(torch.uint8).flatten().view(torch.int32).view(*x.shape[:-1], x.shape[-1] // 4)
    )


def unpack_ue8m0_from_int(packed_sf: Tensor) -> Tensor:
    exponents = packed_sf.clone(memory_format=torch.contiguous_format).view(torch.uint8)
    return (exponents.int() << _MANTISSA_BITS).view(torch.float32)


def _cast(
    x: Tensor, scaling: Literal["1x128", "128x1", "128x128"], use_ue8m0: bool, gran_k: int
) -> tuple[Tensor, Tensor]:
    if gran_k != 128:
        raise unsupported(f"gran_k is {gran_k}, but jitgemm's blocks span 128")
    if x.dim() != 2:
        raise Error(f"x has shape {list(x.shape)}, but must be a matrix")
    rows, columns = map(int, scaling.split("x"))
    shape = ceil_div(x.shape[0], rows), ceil_div(x.shape[1], columns)
    scales = x.new_empty(shape, dtype=torch.float32)
    values, _ = jitgemm.quantize(x.detach(), scaling, out_scale=scales, power_of_two=use_ue8m0)
    return values, scales


def per_token_cast_to_fp8(
    x: Tensor, use_ue8m0: bool, gran_k: int = 128, use_packed_ue8m0: bool = False
) -> tuple[Tensor, Tensor]:
    if use_packed_ue8m0 and not use_ue8m0:
        raise Error("use_packed_ue8m0 keeps only the scales' exponents, so it needs use_ue8m0")
    values, scales = _cast(x, "1x128", use_ue8m0, gran_k)
    if use_packed_ue8m0:
        scales = pack_ue8m0_to_int(
            torch.nn.functional.pad(scales, (0, -scales.shape[1] % 4), value=1)
        )
    return values, scales


def per_channel_cast_to_fp8(x: Tensor, use_ue8m0: bool, gran_k: int = 128) -> tuple[Tensor, Tensor]:
    return _cast(x, "128x1", use_ue8m0, gran_k)


def per_block_cast_to_fp8(x: Tensor, use_ue8m0: bool, gran_k: int = 128) -> tuple[Tensor, Tensor]:
    return _cast(x, "128x128", use_ue8m0, gran_k)


def per_custom_dims_cast_to_fp8(
    x: Tensor, dims: Sequence[int], use_ue8m0: bool
) -> tuple[Tensor, Tensor]:
    """One scale for each index along `dims`.

    PyTorch does it, since quantize() would compile in the length that a scale covers, which here
    may count tokens.
    """
    covered = [axis for axis in range(x.dim()) if axis not in dims]
    scales = x.abs().amax(covered, keepdim=True).float().clamp(min=1e-4) / 448
    if use_ue8m0:
        scales = ceil_to_ue8m0(scales)
    return (x * scales.reciprocal()).to(torch.float8_e4m3fn), scales.squeeze()

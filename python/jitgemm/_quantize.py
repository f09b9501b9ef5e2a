"""From real numbers to an 8-bit type and its scales."""

from typing import Literal

from jitgemm._frameworks import framework_of, refuse_beside, shape_of
from jitgemm._types import Array, ArrayT, DType, Error, Options, OutputScale, Scale

_BLOCKS = {"1x128": (1, 128), "128x1": (128, 1), "128x128": (128, 128)}


def _scale_shape(shape: tuple[int, ...], scaling: str) -> tuple[int, ...]:
    *batch, rows, columns = shape
    if scaling in _BLOCKS:
        block_rows, block_columns = _BLOCKS[scaling]
        return (*batch, -(-rows // block_rows), -(-columns // block_columns))
    if scaling == "row":
        return (*batch, rows, 1)
    if scaling == "column":
        return (*batch, 1, columns)
    if scaling == "tensor":
        return (1,)
    raise Error(f"scaling is '{scaling}', but must be {', '.join(_BLOCKS)}, row, column or tensor")


def quantize(
    x: ArrayT,
    scaling: Literal["1x128", "128x1", "128x128", "row", "column", "tensor"] = "1x128",
    *,
    out: ArrayT | None = None,
    out_dtype: DType = None,
    out_scale: Array | None = None,
    scale_dtype: DType = None,
    power_of_two: bool = False,
    floor: float = 1e-4,
    options: Options | None = None,
) -> tuple[ArrayT, Scale]:
    """Returns `x` [..., M, N] in 8 bits, and the scale that turns it back.

    `scaling` says what one factor covers. `out_scale` is an array to hold the factors. New
    arrays are of e4m3 and f32, unless `out_dtype` and `scale_dtype` say otherwise.
    """
    framework = framework_of(x, "x")
    shape = shape_of(x, "x", "M, N")
    scale_shape = _scale_shape(shape, scaling)
    if out is None:
        out = framework.empty(x, shape, "e4m3" if out_dtype is None else out_dtype)
    elif out_dtype is not None:
        refuse_beside("out", "out_dtype")
    if scale_dtype is None:
        scale_dtype = "f32"
    elif out_scale is not None:
        refuse_beside("out_scale", "scale_dtype")
    if out_scale is None and scaling == "1x128":
        # A product reads these fastest if they are contiguous along M.
        along_rows = (*scale_shape[:-2], scale_shape[-1], scale_shape[-2])
        out_scale = framework.empty(x, along_rows, scale_dtype).swapaxes(-1, -2)
    elif out_scale is None:
        out_scale = framework.empty(x, scale_shape, scale_dtype)
    else:
        framework_of(out_scale, "out_scale")
        if (given := list(out_scale.shape)) != list(scale_shape) and (given or scaling != "tensor"):
            raise Error(f"out_scale has shape {given}, but {scaling} needs {list(scale_shape)}")
    scale = OutputScale(out_scale, _BLOCKS.get(scaling), power_of_two, floor)
    framework.launch("quantize", {"x": x, "out": out, "out_scale": scale, "options": options})
    return out, Scale(scale.values, scale.block)

"""DeepGEMM's operands, which are all [..., rows, K] once their layout's letters are applied."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from jitgemm import Error, Scale
from jitgemm.compat._refusals import unsupported

#: The values and their scales.
Pair = Sequence[Tensor]
Recipe = Sequence[int] | None


class Operand(NamedTuple):
    values: Tensor
    scales: Tensor | None = None
    #: How many rows share a scale.
    rows: int = 1

    def with_axes(self, *order: int) -> "Operand":
        if self.values.dim() != len(order):
            shape = list(self.values.shape)
            raise Error(f"an operand has shape {shape}, but needs {len(order)} axes")
        scales = None if self.scales is None else self.scales.permute(order)
        return Operand(self.values.permute(order), scales, self.rows)

    def transposed(self) -> "Operand":
        return Operand(self.values.mT, None if self.scales is None else self.scales.mT, self.rows)


def plain(values: Tensor, name: str) -> Operand:
    if not isinstance(values, Tensor) or values.element_size() == 1:
        raise unsupported(f"{name} must be one tensor of 16 or 32 bits; fp8 has its own functions")
    return Operand(values)


def rows_of_block(block: Sequence[int]) -> int:
    if len(block) != 2 or block[1] != 128:
        raise unsupported(f"a recipe has the block {list(block)}, but jitgemm's span 128 of K")
    return block[0]


def check_scales(scales: Tensor, name: str) -> None:
    if not scales.is_floating_point():
        raise unsupported(f"{name} is {scales.dtype}, but jitgemm does not read packed scales")


def _scaled(pair: Pair, name: str, block: Sequence[int]) -> Operand:
    if isinstance(pair, Tensor) or len(pair) != 2:
        raise unsupported(f"{name} must be a pair of fp8 values and their scales")
    values, scales = pair
    # fp4 travels as int8, which gemm() would multiply as integers.
    if values.dtype not in (torch.float8_e4m3fn, torch.float8_e5m2):
        raise unsupported(f"{name} is {values.dtype}, but must be fp8; jitgemm has no fp4")
    check_scales(scales, f"the scale of {name}")
    if scales.dim() != values.dim():
        raise Error(f"{name} has shape {list(values.shape)}, but its scale {list(scales.shape)}")
    return Operand(values, scales, rows_of_block(block))


def scaled(
    a: Pair, b: Pair, recipe: Recipe, recipe_a: Recipe = None, recipe_b: Recipe = None
) -> tuple[Operand, Operand]:
    if recipe_a is None and recipe_b is None:
        recipe = (1, 128, 128) if recipe is None else recipe
        if len(recipe) != 3:
            raise Error(f"recipe is {list(recipe)}, but must have a size each for M, N and K")
        recipe_a, recipe_b = (recipe[0], recipe[2]), (recipe[1], recipe[2])
    elif recipe is not None or recipe_a is None or recipe_b is None:
        raise Error("give either recipe, or both recipe_a and recipe_b")
    return _scaled(a, "a", recipe_a), _scaled(b, "b", recipe_b)


def product_arguments(a: Operand, b: Operand) -> dict[str, Any]:
    """What gemm() and grouped_gemm() take for a @ b.mT."""
    return {
        "a": a.values,
        "b": b.values.mT,
        "a_scale": None if a.scales is None else Scale(a.scales, (a.rows, 128)),
        "b_scale": None if b.scales is None else Scale(b.scales.mT, (128, b.rows)),
    }

"""DeepGEMM's measure of error."""

from torch import Tensor

__all__ = ["calc_diff"]


def calc_diff(x: Tensor, y: Tensor) -> Tensor:
    """|x - y|² / (|x|² + |y|²), which is 0 for equal tensors and 1 for orthogonal ones."""
    x, y = x.double(), y.double()
    total = x.square().sum() + y.square().sum()
    return (x - y).square().sum() / total.masked_fill(total == 0, 1)

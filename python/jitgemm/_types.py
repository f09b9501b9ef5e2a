"""The records that operations take. Each mirrors the C++ struct of its name."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Protocol, TypeVar


class Array(Protocol):
    """A PyTorch tensor or a CuPy array, or on the emulator a NumPy one."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> Any: ...
    def swapaxes(self, first: int, second: int, /) -> Any: ...


ArrayT = TypeVar("ArrayT", bound=Array)

#: A number, or an array of one float32 that the kernel reads when it runs.
Scalar = float | Array
#: The framework's own type, or a name such as "bf16" or "e4m3".
DType = object
Activation = Literal["none", "relu", "relu6", "gelu", "gelu_tanh", "silu"]
WeightOrder = Literal["plain", "permuted_16", "permuted_32"]


class Error(RuntimeError):
    """A refusal or a failure of the library. `code` names the kind, as C++'s ErrorCode does."""

    def __init__(self, message: str, code: str = "invalid_argument") -> None:
        super().__init__(message)
        self.code = code


class Scale(NamedTuple):
    """The factors of a quantised operand. Without a block, the bare array does as well."""

    values: Array
    block: tuple[int, int] | None = None

    def transposed(self) -> "Scale":
        """The scale of the transposed operand."""
        values: Any = self.values
        while len(values.shape) < 2:  # Broadcasting implies leading axes of size 1.
            values = values[None]
        values = values.swapaxes(-1, -2)
        return Scale(values, None if self.block is None else (self.block[1], self.block[0]))


class OutputScale(NamedTuple):
    """Factors that an operation chooses and writes. It is taken wherever a Scale is."""

    values: Array
    block: tuple[int, int] | None = None
    power_of_two: bool = False
    floor: float = 1e-4


ScaleLike = Scale | OutputScale | Array


class CustomEpilogue(NamedTuple):
    """CUDA C++ for one element of the output, and its operands by name."""

    code: str
    inputs: Mapping[str, Array] | None = None
    scalars: Mapping[str, Scalar] | None = None
    outputs: Mapping[str, Array] | None = None


class Branch(NamedTuple):
    """One product of `dual_gemm`. If it has only `b`, the bare array does as well."""

    b: Array
    b_scale: ScaleLike | None = None
    alpha: Scalar = 1.0
    beta: Scalar | None = None
    c: Array | None = None
    bias: Array | None = None
    out: Array | None = None


class Clamp(NamedTuple):
    """The constants of clamped SwiGLU. The defaults are gpt-oss's."""

    limit: float = 7.0
    alpha: float = 1.702
    beta: float = 1.0


class ExpertWeights(NamedTuple):
    """One layer of every expert. If it has only `values`, the bare array does as well."""

    values: Array
    scale: ScaleLike | None = None
    bias: Array | None = None
    smooth: Array | None = None
    order: WeightOrder = "plain"


class Options(NamedTuple):
    """How a kernel is chosen. `specialize` has the letters of the sizes that are compiled in."""

    math: Literal["exact", "tf32", "tf32x3"] = "exact"
    fast_accumulation: bool = False
    specialize: str | None = None
    batch_invariant: bool = False
    max_sms: int = 0
    dependent_launch: bool = True
    constant_weights: bool = False
    engine: Literal["auto", "wgmma", "mma", "simt"] = "auto"
    config: str = ""


RECORDS: dict[str, Any] = {
    record.__name__: record
    for record in (Branch, Clamp, CustomEpilogue, ExpertWeights, Options, OutputScale, Scale)
}

# Pickles and tracebacks name a class by its module, which should be one that stays.
for _public in (Error, *RECORDS.values()):
    _public.__module__ = "jitgemm"

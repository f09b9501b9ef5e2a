"""What the operations need of the library that an array belongs to.

None is imported here: whoever has one of its arrays has imported it already.
"""

import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from jitgemm import _core
from jitgemm._types import Array, ArrayT, DType, Error

#: What PyTorch, NumPy and ml_dtypes call each type.
LONG_NAMES = {
    "bf16": "bfloat16",
    "f16": "float16",
    "f32": "float32",
    "i8": "int8",
    "i32": "int32",
    "e4m3": "float8_e4m3fn",
    "e5m2": "float8_e5m2",
    "e8m0": "float8_e8m0fnu",
}


def long_name(dtype: str) -> str:
    if dtype not in LONG_NAMES and dtype not in LONG_NAMES.values():
        raise Error(f"'{dtype}' is not a type; use one of: {', '.join(LONG_NAMES)}")
    return LONG_NAMES.get(dtype, dtype)


def is_instance(array: object, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(array, getattr(sys.modules[module], name))


def not_an_array(array: object, name: str) -> TypeError:
    return TypeError(
        f"{name} has the type {type(array).__name__}, but must be a PyTorch tensor or a CuPy array"
    )


class Framework:
    """CuPy, or NumPy, whose arrays only the emulator can reach."""

    def launch(self, operation: str, arguments: dict[str, object]) -> None:
        getattr(_core, operation)(self, arguments, False)

    def needs_gradient(self, *arrays: object) -> bool:
        return False

    def is_integer(self, array: Array) -> bool:
        return bool(array.dtype.kind == "i")

    def empty(self, like: ArrayT, shape: Sequence[int], dtype: DType) -> ArrayT:
        """A new array beside `like`, from the framework's own allocator."""
        if isinstance(dtype, str):
            dtype = long_name(dtype)
        if isinstance(dtype, str) and not hasattr(sys.modules["numpy"], dtype):
            import ml_dtypes

            dtype = getattr(ml_dtypes, dtype)
        array: ArrayT
        if is_instance(like, "numpy", "ndarray"):
            array = sys.modules["numpy"].empty(shape, dtype)
        else:
            with like.device:  # type: ignore[attr-defined]
                array = sys.modules["cupy"].empty(shape, dtype)
        return array

    # The extension calls the rest, for arrays that lack DLPack's table of C functions. Their
    # `__dlpack__` would not do, since it refuses the 8-bit floats.

    def describe(
        self, array: Any, name: str, is_written: bool
    ) -> tuple[int, str, Sequence[int], Sequence[int], int]:
        """Its address, type, shape, strides in elements, and GPU, which is -1 on the CPU."""
        if is_instance(array, "cupy", "ndarray"):
            address, gpu = array.data.ptr, array.device.id
        elif is_instance(array, "numpy", "ndarray"):
            if is_written and not array.flags.writeable:
                raise Error(f"{name} is read-only")
            address, gpu = array.ctypes.data, -1
        elif is_instance(array, "torch", "Tensor"):
            raise Error(f"jitgemm needs PyTorch 2.10 or later to read {name}", "unsupported")
        else:
            raise not_an_array(array, name)
        if any(stride % array.itemsize for stride in array.strides):
            raise Error(f"{name} has the strides {array.strides}, which are not whole elements")
        strides = [stride // array.itemsize for stride in array.strides]
        return address, str(array.dtype), array.shape, strides, gpu

    def current_stream(self, array: Any) -> int:
        return int(sys.modules["cupy"].cuda.get_current_stream(array.device.id).ptr)


_NUMPY_LIKE = Framework()

#: A framework enters its type of array here when it is imported. That may happen while
#: torch.compile traces, which a list survives and a dictionary of types does not.
IMPORTED: list[tuple[type, Framework]] = []


def framework_of(array: object, name: str) -> Framework:
    for array_type, framework in IMPORTED:
        if isinstance(array, array_type):
            return framework
    if is_instance(array, "torch", "Tensor"):
        import jitgemm.torch._framework

        return jitgemm.torch._framework.PYTORCH
    if is_instance(array, "cupy", "ndarray") or is_instance(array, "numpy", "ndarray"):
        return _NUMPY_LIKE
    raise not_an_array(array, name)


def refuse_beside(given: str, unread: str) -> NoReturn:
    raise Error(f"{unread} is given beside {given}, which leaves it nothing to choose; drop one")


def result_type(array: Array, wanted: DType) -> DType:
    """The type of a new output: `wanted`, or else that of `array`, or bfloat16 for 8 bits."""
    if wanted is not None:
        return wanted
    return array.dtype if array.dtype.itemsize > 1 else "bf16"


def shape_of(array: object, name: str, axes: str) -> tuple[int, ...]:
    """The shape of an array that has at least those axes, from which an output's can be told."""
    framework_of(array, name)
    shape = tuple(array.shape)  # type: ignore[attr-defined]
    if len(shape) <= axes.count(","):
        raise Error(f"{name} has shape {list(shape)}, but must be [{axes}]")
    return shape

"""PyTorch as a `Framework`."""

from collections.abc import Sequence
from typing import Any, NoReturn

import torch
from torch import is_grad_enabled
from torch._C import _is_tracing, _len_torch_dispatch_stack
from torch.compiler import is_dynamo_compiling

from jitgemm import _core
from jitgemm._frameworks import IMPORTED, Framework, long_name
from jitgemm._types import Array, DType, Error
from jitgemm.torch import _graph


class PyTorch(Framework):
    def launch(self, operation: str, arguments: dict[str, object]) -> None:
        # The dispatcher would add a third to a call's time, so only a traced call goes through it:
        # one under torch.compile, or under a dispatch mode such as torch.export's.
        if is_dynamo_compiling() or _len_torch_dispatch_stack():
            _graph.trace(operation, arguments)
        elif _is_tracing():
            raise Error("torch.jit.trace would drop this call; use torch.export", "unsupported")
        else:
            getattr(_core, operation)(self, arguments, is_grad_enabled())

    def needs_gradient(self, *arrays: object) -> bool:
        if is_grad_enabled():
            for array in arrays:
                if isinstance(array, torch.Tensor) and array.requires_grad:
                    return True
        return False

    def is_integer(self, array: Array) -> bool:
        return not array.dtype.is_floating_point

    def empty(self, like: Any, shape: Sequence[int], dtype: DType) -> Any:
        if dtype is like.dtype:
            return like.new_empty(shape)
        own_type = getattr(torch, long_name(dtype)) if isinstance(dtype, str) else dtype
        return like.new_empty(shape, dtype=own_type)

    def refuse_gradient(self, name: str) -> NoReturn:
        _graph.refuse_gradient(name)


PYTORCH = PyTorch()
IMPORTED.append((torch.Tensor, PYTORCH))
_graph.define_operators(PYTORCH)

"""Linear layers and gated MLPs. They keep the parameters and the names of those they replace."""

import torch
from torch import Tensor, nn

from jitgemm._products import dual_gemm, gemm
from jitgemm._types import Activation, Branch, Error, Options
from jitgemm.torch._activations import ACTIVATIONS


def _as_rows(x: Tensor) -> Tensor:
    return x.unsqueeze(0) if x.dim() == 1 else x.flatten(0, -2)


def _autocast(tensor: Tensor) -> Tensor:
    kind = tensor.device.type
    return tensor.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else tensor


def is_watched(module: nn.Module) -> bool:
    """Whether anything depends on the module's being called."""
    hooks = (
        module._forward_hooks,
        module._forward_pre_hooks,
        module._backward_hooks,
        module._backward_pre_hooks,
    )
    return any(hooks) or "forward" in vars(module)


class Linear(nn.Linear):
    """`nn.Linear` through `jitgemm.gemm`."""

    options: Options | None = None

    def forward(self, input: Tensor) -> Tensor:
        rows, weight = _autocast(_as_rows(input)), _autocast(self.weight)
        out = gemm(rows, weight.mT, bias=self.bias, options=self.options)
        return out if input.dim() == 2 else out.view(*input.shape[:-1], out.shape[-1])


class GatedMlp(nn.Module):
    """down(activation(gate(x)) * up(x)), with its first half in one `jitgemm.dual_gemm`.

    `layers` are the gate, the up and the down projection, in that order, under their names.
    """

    def __init__(
        self,
        layers: dict[str, nn.Linear],
        activation: Activation = "silu",
        options: Options | None = None,
    ) -> None:
        super().__init__()
        if len(layers) != 3:
            raise Error(f"layers has {list(layers)}, but must have the gate, the up and the down")
        if activation not in ACTIVATIONS:
            raise Error(f"activation is {activation!r}, but must be {', '.join(ACTIVATIONS)}")
        self._names = tuple(layers)
        for name, layer in layers.items():
            self.add_module(name, layer)
        self.activation, self.options = activation, options

    def extra_repr(self) -> str:
        return f"activation={self.activation}"

    def forward(self, *given: Tensor, **named: Tensor) -> Tensor:
        (x,) = *given, *named.values()  # Under whatever name the original gave it.
        gate, up, down = (getattr(self, name) for name in self._names)
        # Adapters or hooks may have come since, and a gradient needs both products kept.
        is_plain = all(
            type(one) in (Linear, nn.Linear) and not is_watched(one) for one in (gate, up)
        )
        if not is_plain or (
            torch.is_grad_enabled()
            and any(one.requires_grad for one in (x, *gate.parameters(), *up.parameters()))
        ):
            hidden = ACTIVATIONS[self.activation](gate(x)) * up(x)
        else:
            hidden = dual_gemm(
                _autocast(_as_rows(x)),
                Branch(_autocast(gate.weight).mT, bias=gate.bias),
                Branch(_autocast(up.weight).mT, bias=up.bias),
                activation=self.activation,
                options=self.options,
            ).view(*x.shape[:-1], gate.out_features)
        out: Tensor = down(hidden)
        return out

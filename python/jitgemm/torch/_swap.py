"""Finds a model's linear layers and gated MLPs, and replaces them."""

import copy
import functools
import operator
from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, fx, nn

from jitgemm._types import Activation, Options
from jitgemm.torch._activations import ACTIVATIONS
from jitgemm.torch._modules import GatedMlp, Linear, is_watched

_TYPES = (torch.bfloat16, torch.float16, torch.float32)


def _is_plain_linear(module: nn.Module) -> bool:
    """Subclasses and wrapped weights, as of quantised or sharded models, have their own kernels."""
    return (
        type(module) in (nn.Linear, Linear)
        and type(module.weight) is nn.Parameter
        and module.weight.dtype in _TYPES
    )


class _OneLevel(fx.Tracer):
    def is_leaf_module(self, module: nn.Module, name: str) -> bool:
        return True


def _steps_of(module: nn.Module) -> list[fx.Node]:
    """Empty if they cannot be traced, or depend on whether it is training."""
    was_training, graphs = module.training, []
    try:
        for is_training in (False, True):
            module.training = is_training
            graphs.append(_OneLevel().trace(module))
    except Exception:  # Tracing runs the model's own code, which may raise anything.
        return []
    finally:
        module.training = was_training
    return list(graphs[0].nodes) if str(graphs[0]) == str(graphs[1]) else []


def _activation_of(function: Callable[[Tensor], Tensor]) -> Activation | None:
    """Libraries have many classes for each, so it is told by its values."""
    with torch.device("cpu"):
        points = torch.cat([torch.linspace(-9, 9, 73), torch.tensor([-1e4, 1e4])]).double()
    try:
        with torch.random.fork_rng(devices=[]):
            values = function(points.clone())
        for name, known in ACTIVATIONS.items():
            if torch.allclose(values, known(points), rtol=1e-6, atol=1e-6):
                return cast(Activation, name)
    except Exception:  # It needs a certain shape, as a norm does, or gives another type.
        return None
    return None


def _activation_at(node: fx.Node, module: nn.Module) -> Activation | None:
    """None too if a child of `module` computes another one while it is training."""

    def call(is_training: bool, x: Tensor) -> Any:
        function = node.target
        if isinstance(function, str):
            function = copy.deepcopy(module.get_submodule(function)).train(is_training)
        return function(x, *node.args[1:], **node.kwargs)

    at_rest, in_training = (_activation_of(functools.partial(call, mode)) for mode in (False, True))
    return at_rest if at_rest == in_training else None


def _has_own_state(module: nn.Module) -> bool:
    """Whether saving or loading it does more than it would for its replacement."""
    hooks = (
        module._state_dict_hooks,
        module._state_dict_pre_hooks,
        module._load_state_dict_pre_hooks,
        module._load_state_dict_post_hooks,
    )
    methods = ("state_dict", "get_extra_state", "_save_to_state_dict", "_load_from_state_dict")
    return any(hooks) or any(
        getattr(type(module), name) is not getattr(nn.Module, name) for name in methods
    )


def _as_gated_mlp(module: nn.Module, options: Options | None) -> GatedMlp | None:
    """Names would only suggest what a module computes, so its `forward` is traced."""
    layers = {name: child for name, child in module.named_children() if _is_plain_linear(child)}
    own = {id(parameter) for layer in layers.values() for parameter in layer.parameters()}
    if len(layers) != 3 or any(is_watched(one) or _has_own_state(one) for one in module.modules()):
        return None
    if list(module.buffers()) or any(id(one) not in own for one in module.parameters()):
        return None
    nodes = _steps_of(module)
    # The input, three layers, the activation, the product and the output.
    if len(nodes) != 7 or nodes[0].op != "placeholder":
        return None

    def source_of(node: object) -> fx.Node | None:
        is_unary = isinstance(node, fx.Node) and len(node.all_input_nodes) == 1
        return cast(fx.Node, node).all_input_nodes[0] if is_unary else None

    def is_layer(node: fx.Node | None) -> bool:
        return node is not None and node.op == "call_module" and node.target in layers

    down = cast(fx.Node, nodes[-1].args[0])
    product = source_of(down)
    if product is None or not is_layer(down) or product.target not in (operator.mul, torch.mul):
        return None
    if len(product.all_input_nodes) != 2:
        return None
    activated, up = sorted(product.all_input_nodes, key=is_layer)
    gate = source_of(activated)
    if gate is None or not all(is_layer(one) and source_of(one) is nodes[0] for one in (gate, up)):
        return None
    names = [str(node.target) for node in (gate, up, down)]
    if len(set(names)) != 3 or activated.args[:1] != (gate,) or activated.op == "call_method":
        return None
    activation = _activation_at(activated, module)
    chosen = {name: cast(nn.Linear, layers[name]) for name in names}
    if activation is None or len({layer.weight.dtype for layer in chosen.values()}) != 1:
        return None
    mlp = GatedMlp(chosen, activation, options)
    # An optimiser's checkpoint knows parameters only by their order.
    mlp._modules = dict(layers)
    # Models read their parts' attributes, such as sizes.
    vars(mlp).update({name: value for name, value in vars(module).items() if name not in vars(mlp)})
    return mlp.train(module.training)


def swap(model: nn.Module, options: Options | None = None) -> nn.Module:
    """Makes a model's `nn.Linear` layers and gated MLPs run on jitgemm, in place, and returns it.

    Parameters and their names stay as they are. If `model` is itself a gated MLP, its replacement
    is returned.
    """
    if _is_plain_linear(model):
        # Its hooks, and whatever refers to it, stay good.
        model.__class__ = Linear
    if isinstance(model, (Linear, GatedMlp)):
        model.options = options
    for name, child in model.named_children():
        if (replacement := swap(child, options)) is not child:
            model.add_module(name, replacement)
    return model if isinstance(model, GatedMlp) else _as_gated_mlp(model, options) or model

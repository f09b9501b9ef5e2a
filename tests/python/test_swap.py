"""Models give the same results after swap()."""

import copy
import pickle

import pytest
import torch
import transformers
from support import DEVICE, assert_near, normal
from torch import nn
from torch.nn import functional

from jitgemm import Error, Options
from jitgemm.torch import GatedMlp, Linear, swap


class Block(nn.Module):
    def __init__(self, formula, activation=None):
        super().__init__()
        self.w3, self.w2, self.w1 = nn.Linear(32, 48), nn.Linear(48, 32), nn.Linear(32, 48)
        self.formula, self.act = formula, activation
        self.to(DEVICE)

    def forward(self, x):
        return self.formula(self, x)


def gated(m, x):
    return m.w2(m.act(m.w1(x)) * m.w3(x))


@pytest.mark.parametrize(
    ("formula", "activation", "found"),
    [
        (gated, nn.SiLU(inplace=True), "silu"),
        (gated, nn.GELU(), "gelu"),
        (gated, transformers.activations.ACT2FN["gelu_new"], "gelu_tanh"),
        (
            lambda m, x: m.w2(m.w3(x) * functional.gelu(m.w1(x), approximate="tanh")),
            None,
            "gelu_tanh",
        ),
        (gated, nn.Mish(), None),
        (gated, nn.PReLU(), None),
        (gated, nn.Softmax(-1), None),
        (gated, nn.LayerNorm(48, elementwise_affine=False), None),
        (lambda m, x: x + gated(m, x), nn.SiLU(), None),
        (lambda m, x: m.w2(m.act(m.w1(x)) + m.w3(x)), nn.SiLU(), None),
        (lambda m, x: gated(m, x) if x.sum() < 1e9 else x, nn.SiLU(), None),
    ],
)
def test_a_gated_mlp_is_told_by_what_it_computes(formula, activation, found):
    model, x = nn.Sequential(Block(formula, activation)), normal(2, 3, 32, dtype=torch.float32)
    with torch.no_grad():
        expected, names = model(x), list(model.state_dict())
        assert swap(model) is model
        assert (model[0].activation if isinstance(model[0], GatedMlp) else None) == found
        assert type(model[0].w2) is Linear
        assert list(model.state_dict()) == names
        assert_near(model(x), expected, roundoff=1e-4)


def test_the_default_device_does_not_matter():
    block = Block(gated, nn.SiLU())
    with torch.device("meta"):
        assert isinstance(swap(block), GatedMlp)


def test_hooks_and_subclasses_are_respected():
    class Own(nn.Linear):
        pass

    block, calls = Block(gated, nn.SiLU()), []
    block.w1.register_forward_hook(lambda *_: calls.append(1))
    model = swap(nn.Sequential(block, Own(32, 8, device=DEVICE), nn.Linear(8, 8).double()))
    assert [type(module) for module in model] == [Block, Own, nn.Linear]
    assert model[:2](normal(32, dtype=torch.float32)).shape == (8,)
    assert calls == [1]


def test_training_under_autocast():
    before, x = Block(gated, nn.SiLU()), normal(16, 32, dtype=torch.float32)
    after = swap(copy.deepcopy(before))
    before(x).square().sum().backward()
    with torch.autocast(DEVICE, torch.bfloat16):
        out = after(x)
    assert out.dtype == torch.bfloat16
    out.float().square().sum().backward()
    for name, parameter in before.named_parameters():
        assert_near(after.get_parameter(name).grad, parameter.grad, 6)


def test_a_llama_gives_the_same_logits():
    config = transformers.LlamaConfig(
        vocab_size=1000,
        hidden_size=128,
        intermediate_size=352,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
    )
    model = transformers.LlamaForCausalLM(config).to(DEVICE, torch.bfloat16).eval()
    tokens = torch.randint(1000, (2, 9), device=DEVICE)
    with torch.no_grad():
        exact, before = copy.deepcopy(model).double()(tokens).logits, model(tokens).logits
        swap(model)
        assert not any(type(module) is nn.Linear for module in model.modules())
        assert all(isinstance(layer.mlp, GatedMlp) for layer in model.model.layers)
        after = model(tokens).logits
        traced = torch.compile(model, fullgraph=True, backend="eager")(tokens).logits
    # The swapped model rounds less often, so it is no further from fp64, but for chance.
    assert (after - exact).norm() < 1.1 * (before - exact).norm()
    assert_near(after, before, 4)
    assert traced.equal(after)


def test_what_an_mlp_does_only_in_training_is_kept():
    block = Block(lambda m, x: gated(m, x) * 2 if m.training else gated(m, x), nn.SiLU()).eval()
    assert swap(block) is block
    assert not block.training


def test_a_dropout_within_the_activation_is_kept():
    block = Block(gated, nn.Sequential(nn.SiLU(), nn.Dropout(0.5))).eval()
    state = torch.get_rng_state()
    assert swap(block) is block
    assert not block.act[1].training
    assert torch.get_rng_state().equal(state)


def test_an_activation_that_changes_the_type_is_left_alone():
    class Widening(nn.Module):
        def forward(self, x):
            return functional.silu(x.float())

    block = Block(gated, Widening())
    assert swap(block) is block


def test_a_modules_own_way_to_save_or_load_is_kept():
    class Versioned(Block):
        def get_extra_state(self):
            return 2

    hooked = Block(gated, nn.SiLU())
    hooked.register_load_state_dict_pre_hook(lambda *_: None)
    for block in (hooked, Versioned(gated, nn.SiLU())):
        assert swap(block) is block


def test_a_pickled_model_names_no_private_module_of_ours():
    stored = pickle.dumps(swap(Block(gated, nn.SiLU()), Options(max_sms=2)))
    assert b"jitgemm._" not in stored
    assert b"jitgemm.torch._" not in stored
    assert pickle.loads(stored).w1.options == Options(max_sms=2)


def test_a_gated_mlp_checks_what_it_is_made_of():
    layers = {name: nn.Linear(8, 8) for name in ("gate", "up", "down")}
    with pytest.raises(Error, match="activation is 'none', but must be relu"):
        GatedMlp(layers, "none")
    with pytest.raises(Error, match="must have the gate, the up and the down"):
        GatedMlp({"gate": layers["gate"]})


def test_a_gated_mlp_stands_in_for_the_original():
    block, calls = Block(gated, nn.SiLU()), []
    block.width = 48
    mlp, x = swap(block), normal(4, 32, dtype=torch.float32)
    assert mlp.width == 48
    assert swap(mlp, Options(max_sms=2)).options == Options(max_sms=2)
    mlp.w1.register_forward_hook(lambda *_: calls.append(1))
    with torch.no_grad():
        assert mlp(hidden_states=x).shape == (4, 32)
    assert calls == [1]

"""Prefill and decode of a Llama 3.1 8B with random weights, before and after jitgemm.torch.swap."""

import copy
import statistics
import time
from collections.abc import Callable
from typing import Any

import torch
import transformers

import jitgemm.torch

CONFIG: dict[str, Any] = {
    "vocab_size": 128256,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
}
PREFILL_TOKENS, DECODE_BATCH, DECODE_CONTEXT = 2048, 8, 128
ROUNDS = 9

Step = Callable[[], object]


def prefill(model: Any) -> Step:
    tokens = torch.randint(model.config.vocab_size, (1, PREFILL_TOKENS), device=model.device)
    return lambda: model(tokens, use_cache=True, logits_to_keep=1)


def decode(model: Any) -> Step:
    shape = DECODE_BATCH, DECODE_CONTEXT
    tokens = torch.randint(model.config.vocab_size, shape, device=model.device)
    cache = model(tokens, use_cache=True, logits_to_keep=1).past_key_values

    def step() -> None:
        # A step replaces the tensors of the layers that it is given, so each gets its own layers.
        own = copy.copy(cache)
        own.layers = [copy.copy(layer) for layer in cache.layers]
        model(tokens[:, -1:], past_key_values=own)

    return step


def captured(step: Step) -> Step:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def milliseconds(step: Step) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    step()
    torch.cuda.synchronize()
    elapsed = time.perf_counter() - start
    time.sleep(elapsed)  # Otherwise power would cap the clock of whichever runs next.
    return elapsed * 1e3


def compare(name: str, steps: list[Step]) -> None:
    rounds = [[milliseconds(step) for step in steps] for _ in range(ROUNDS)]
    before, after = map(statistics.median, zip(*rounds, strict=True))
    print(f"{name:16}{before:8.2f} ms before, {after:8.2f} ms after", flush=True)


@torch.no_grad()
def main() -> None:
    with torch.device("cuda"):
        config = transformers.LlamaConfig(**CONFIG)
        model: Any = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)  # type: ignore[no-untyped-call]
    models = [model.eval(), jitgemm.torch.swap(copy.deepcopy(model))]
    for phase in (prefill, decode):
        steps = [phase(one) for one in models]
        compare(f"{phase.__name__}, eager", steps)
        compare(f"{phase.__name__}, graph", [captured(step) for step in steps])


if __name__ == "__main__":
    main()

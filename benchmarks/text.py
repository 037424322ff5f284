"""The two jobs of a text model. Each makes the feeds of its calls from the names and shapes of the model's inputs."""

from collections.abc import Iterator, Mapping

import numpy as np

Inputs = Mapping[str, tuple[int, ...]]
"""By name, with -1 for an open size."""
Feed = dict[str, np.ndarray]
_SENTENCES, _SHORTEST, _LONGEST = 60, 5, 64
_PROMPT, _TOKENS = 32, 48


def varied(inputs: Inputs) -> Iterator[Feed]:
    """One long sentence, and then sentences of mixed length."""
    random = np.random.default_rng(0)
    for length in [_LONGEST, *random.integers(_SHORTEST, _LONGEST + 1, _SENTENCES)]:
        yield _feed(inputs, random, 0, length)


def generate(inputs: Inputs) -> Iterator[Feed]:
    """A prompt, and then one token at a time, each at a length that is new."""
    random = np.random.default_rng(0)
    yield _feed(inputs, random, 0, _PROMPT)
    for past in range(_PROMPT, _PROMPT + _TOKENS):
        yield _feed(inputs, random, past, 1)


def _feed(inputs: Inputs, random: np.random.Generator, past: int, length: int) -> Feed:
    has_encoder = "encoder_hidden_states" in inputs
    known = {
        "attention_mask": np.ones((1, _LONGEST if has_encoder else past + length), np.int64),
        "encoder_attention_mask": np.ones((1, _LONGEST), np.int64),
        "token_type_ids": np.zeros((1, length), np.int64),
        "position_ids": np.arange(past, past + length)[None],
        "cache_position": np.arange(past, past + length),
        "beam_idx": np.zeros(1, np.int32),
    }
    if has_encoder:
        width = inputs["encoder_hidden_states"][-1]
        known["encoder_hidden_states"] = np.random.default_rng(1).standard_normal((1, _LONGEST, width), np.float32)

    def made(name: str, shape: tuple[int, ...]) -> np.ndarray:
        if name.endswith("input_ids"):
            return random.integers(1000, 20000, (1, length))
        if name.startswith("past_key_values"):
            return np.zeros((1, shape[1], 0, shape[3]), np.float32)
        return known[name]

    return {name: made(name, shape) for name, shape in inputs.items()}


JOBS = {"varied": varied, "generate": generate}

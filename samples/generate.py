"""Continues a text with a stateful language model, always taking the likeliest token.

python samples/generate.py samples/reciter.xml "Once upon"
python samples/generate.py exported/openvino_model.xml "The sea is" --tokenizer exported/tokenizer.json
"""

import argparse
from collections.abc import Iterator
from itertools import islice

import numpy as np

import irkit


def continuation(network: irkit.Network, prompt: list[int]) -> Iterator[int]:
    """The first call takes the whole prompt. The state remembers it, so each later call takes only one token."""
    session, new, length = network.session(), prompt, len(prompt)
    while True:
        offered = {
            "input_ids": np.array([new]),
            "attention_mask": np.ones((1, length), np.int64),
            "position_ids": np.arange(length - len(new), length)[None],
            "beam_idx": np.array([0]),
        }
        logits = session({port.name: offered[port.name] for port in network.inputs})["logits"]
        new, length = [int(logits[0, -1].argmax())], length + 1
        yield new[0]


def main() -> None:
    parser = argparse.ArgumentParser(description="Continues a text with a stateful language model.")
    parser.add_argument("model")
    parser.add_argument("prompt")
    parser.add_argument("--tokens", type=int, default=48, help="how many to add")
    parser.add_argument("--tokenizer", help="the model's tokenizer.json; without it, each byte is a token")
    arguments = parser.parse_args()

    def continued(prompt: list[int]) -> list[int]:
        return [*prompt, *islice(continuation(irkit.compile(arguments.model), prompt), arguments.tokens)]

    if arguments.tokenizer:
        from tokenizers import Tokenizer  # pip install tokenizers

        tokenizer = Tokenizer.from_file(arguments.tokenizer)
        print(tokenizer.decode(continued(tokenizer.encode(arguments.prompt).ids)))
    else:
        print(bytes(continued(list(arguments.prompt.encode()))).decode())


if __name__ == "__main__":
    main()

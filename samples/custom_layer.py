"""Runs a model that holds a layer type which irkit does not know."""

from pathlib import Path

import numba
import numpy as np

import irkit

SEGMENTER = Path(__file__).with_name("segmenter.xml")


def same_shape(x: tuple[int, ...], gain: float = 1.0) -> tuple[int, ...]:
    return x


@numba.njit
def channel_affine(x: np.ndarray, weights: np.ndarray, biases: np.ndarray, gain: float = 1.0) -> np.ndarray:
    result = np.empty_like(x)
    for place in np.ndindex(x.shape):
        channel = place[1]
        result[place] = x[place] * gain * weights[channel] + biases[channel]
    return result


def main() -> None:
    # Stand-in for a file from a converter with extensions: the sample, with its ScaleShift under a foreign type.
    model = irkit.load(SEGMENTER)
    layer = next(each for each in model.layers if each.type == "ScaleShift")
    layer.type, layer.attributes["gain"] = "ChannelAffine", "1.0"
    x = np.random.default_rng(0).uniform(0, 255, model.inputs[0].shape)
    try:
        irkit.run(model, x)
    except irkit.IrkitError as error:
        print("Before:", error)

    irkit.register_layer(
        "ChannelAffine", same_shape, channel_affine, attributes={"gain": float}, blobs=["weights", "biases"]
    )
    custom, built_in = (irkit.run(each, x, outputs=["scores"])[0] for each in (model, SEGMENTER))
    print(f"After: the scores differ from those with the built-in layer by {np.abs(custom - built_in).max():.1e}.")


if __name__ == "__main__":
    main()

"""The sample, its input, and the labels that Inference Engine 2020.1 gives for it."""

from pathlib import Path

import numpy as np
from PIL import Image

from tests.support import SAMPLES

MODEL, SCENE = SAMPLES / "segmenter.xml", SAMPLES / "scene.png"
LABELS = np.asarray(Image.open(Path(__file__).with_name("segmenter_labels.png")))


def as_input(image):
    rgb = np.asarray(image.resize((192, 128), Image.Resampling.BILINEAR))
    return rgb[None, :, :, ::-1].transpose(0, 3, 1, 2).astype(np.float32)


PIXELS = as_input(Image.open(SCENE))


def assert_engine_labels(labels):
    assert np.mean(labels.reshape(LABELS.shape) != LABELS) <= 1e-3

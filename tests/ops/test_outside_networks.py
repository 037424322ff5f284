"""Trained networks from the Hugging Face hub, converted by today's OpenVINO. Not part of CI.

IRKIT_OUTSIDE names a folder for the converted models. Those that are not there yet are downloaded and converted, which
needs torch, transformers and timm.
"""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import irkit
from tests.ops import peer
from tests.support import SAMPLES

FOLDER = os.environ.get("IRKIT_OUTSIDE")
pytestmark = pytest.mark.skipif(not FOLDER, reason="IRKIT_OUTSIDE does not name a folder for downloaded networks")


def picture():
    pixels = np.asarray(Image.open(SAMPLES / "scene.png").convert("RGB").resize((224, 224)), np.float32)
    return [np.ascontiguousarray(pixels.transpose(2, 0, 1)[None] / 127.5 - 1)]


def tokens():
    ids = np.random.default_rng(0).integers(1000, 20000, (2, 24))
    return [ids, (np.arange(24) < [[24], [15]]).astype(np.int64)]


def resnet(name):
    return pytest.importorskip("timm").create_model(f"hf-hub:{name}", pretrained=True)


def vision_transformer(name):
    return pytest.importorskip("transformers").AutoModelForImageClassification.from_pretrained(name)


def text_encoder(name):
    return pytest.importorskip("transformers").AutoModel.from_pretrained(name)


NETWORKS = {
    "timm/resnet18.a1_in1k": (resnet, picture),
    "google/vit-base-patch16-224": (vision_transformer, picture),
    "sentence-transformers/all-MiniLM-L6-v2": (text_encoder, tokens),
}


@pytest.mark.parametrize("backend", peer.BACKENDS)
@pytest.mark.parametrize("name", NETWORKS)
def test_network_agrees_with_openvino(name, backend):
    download, make_feed = NETWORKS[name]
    path, feed = Path(FOLDER) / f"{name.partition('/')[2]}.xml", make_feed()
    if not path.exists():
        example = tuple(map(pytest.importorskip("torch").from_numpy, feed))
        peer.ov.save_model(peer.ov.convert_model(download(name).eval(), example_input=example), path)
    model = irkit.load(path)
    found = irkit.run(model, {each.name: x for each, x in zip(model.inputs, feed, strict=True)}, backend=backend)
    for position, wanted in enumerate(peer.peer_outputs(path, feed)):
        peer.assert_close(found[position], wanted, tolerance=1e-3)

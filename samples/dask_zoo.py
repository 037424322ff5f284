"""Checks a model zoo, and runs a batch of images, on a Dask cluster.

    python samples/dask_zoo.py ZOO_FOLDER MODEL.xml IMAGE... [--scheduler tcp://HOST:8786]

Without --scheduler it starts a cluster on this machine. Workers need irkit and Pillow but none of the files,
because a pickled model carries its weights.
"""

import argparse
from pathlib import Path

import numpy as np
from dask.distributed import Client
from PIL import Image

import irkit


def verdict(model: irkit.Model) -> str:
    return irkit.check(model, "myriad").verdict


def run_image(network: irkit.Network, image: Image.Image) -> np.ndarray:
    _, _, height, width = network.inputs[0].shape
    rgb = np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
    return network(rgb[None, :, :, ::-1].transpose(0, 3, 1, 2))[0]


def check_zoo(client: Client, folder: Path) -> dict[Path, str]:
    pending, verdicts = {}, {}
    for path in sorted(folder.rglob("*.xml")):
        try:
            pending[path] = client.submit(verdict, irkit.load(path), pure=False)
        except irkit.IrkitError as error:
            verdicts[path] = f"unreadable: {error}"
    return verdicts | client.gather(pending)


def run_images(client: Client, model: Path, paths: list[Path]) -> list[np.ndarray]:
    # The network is a task's result, so each worker gets it once and not once for each image.
    network = client.submit(irkit.compile, irkit.load(model), threads=1, pure=False)
    pending = [client.submit(run_image, network, Image.open(path).convert("RGB"), pure=False) for path in paths]
    return client.gather(pending)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("images", type=Path, nargs="+")
    parser.add_argument("--scheduler")
    options = parser.parse_args()
    local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(options.scheduler) if options.scheduler else Client(**local) as client:
        for path, found in check_zoo(client, options.zoo).items():
            print(f"{path}: {found}")
        for path, output in zip(options.images, run_images(client, options.model, options.images), strict=True):
            print(f"{path}: shape {output.shape}, mean {output.mean():.3f}")


if __name__ == "__main__":
    main()

"""Trains a tiny YOLO on drawn road scenes, and exports it as today's tools do: python samples/make_detector.py FOLDER

It needs `torch` and `openvino`. The file has what such exports have: IR v11, recent opsets, an open batch, FP16
weights, and a <model_info> that says how to prepare a picture.
"""

import sys
from pathlib import Path

import numpy as np
import openvino
import torch
from scenes import HEIGHT, WIDTH, Scene
from torch import nn
from torch.nn import functional

CLASSES = ("car", "tree")
SIDE, PAD_VALUE = 192, 114
ZOOM = SIDE / WIDTH
TOP = round(SIDE - HEIGHT * ZOOM) // 2
STRIDES = (8, 16, 32)
SCENES, STEPS, BATCH = 1200, 1500, 12
MODEL_INFO = {
    "model_type": "YOLOv8",
    "labels": " ".join(CLASSES),
    "resize_type": "fit_to_window_letterbox",
    "pad_value": str(PAD_VALUE),
    "reverse_input_channels": "YES",
    "scale_values": "255",
}


def cells() -> torch.Tensor:
    """The x, y and stride of each cell of the three grids, as [3, cell]."""
    centres = {stride: np.arange(stride / 2, SIDE, stride) for stride in STRIDES}
    return torch.tensor([(x, y, stride) for stride, along in centres.items() for y in along for x in along]).float().T


def block(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


class Detector(nn.Module):
    """From RGB in 0 to 1 to the centre, size and class scores of a box for each cell, as [batch, 6, cell]."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(block(3, 8, 2), block(8, 16, 2), block(16, 24, 2))
        self.down = nn.ModuleList([block(24, 32, 2), nn.Sequential(block(32, 32, 2), nn.MaxPool2d(3, 1, 1))])
        self.up = nn.ModuleList([block(24 + 32, 24, size=1), block(32 + 32, 32, size=1)])
        self.heads = nn.ModuleList(
            nn.Sequential(block(width, 24), nn.Conv2d(24, 4 + len(CLASSES), 1)) for width in (24, 32, 32)
        )
        self.register_buffer("cells", cells())

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        maps = [self.stem(images)]
        for down in self.down:
            maps.append(down(maps[-1]))
        for level in (1, 0):
            enlarged = functional.interpolate(maps[level + 1], scale_factor=2)
            maps[level] = self.up[level](torch.cat([maps[level], enlarged], 1))
        raw = torch.cat([head(each).flatten(2) for head, each in zip(self.heads, maps, strict=True)], 2)
        shift, size, scores = raw.split([2, 2, len(CLASSES)], 1)
        place, stride = self.cells[:2], self.cells[2:]
        return torch.cat([place + shift * stride, size.sigmoid() * 8 * stride, scores.sigmoid()], 1)


def example(rng: np.random.Generator, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A letterboxed scene, and what each cell should say. The cells nearest to a box's centre stand for it."""
    scene, pixels = Scene(rng), np.full((SIDE, SIDE, 3), PAD_VALUE, np.uint8)
    pixels[TOP:-TOP] = scene.picture.resize((SIDE, SIDE - 2 * TOP))
    wanted = np.zeros((4 + len(CLASSES), grid.shape[1]), np.float32)
    for label, *corners in scene.boxes:
        start, end = np.clip(np.reshape(corners, (2, 2)), 0, (WIDTH, HEIGHT)) * ZOOM + (0, TOP)
        centre, size = (start + end) / 2, end - start
        if size.min() > 6:
            stride = next((each for each in STRIDES if size.max() < 5 * each), STRIDES[-1])
            near = (grid[2] == stride) & (np.abs(grid[:2].T - centre).max(1) < 0.8 * stride)
            wanted[:, near] = np.array([[*centre, *size, *(label == each for each in CLASSES)]]).T
    return pixels.transpose(2, 0, 1), wanted


def trained() -> Detector:
    torch.manual_seed(0)
    rng, detector = np.random.default_rng(0), Detector()
    examples = [example(rng, detector.cells.numpy()) for _ in range(SCENES)]
    images, targets = (torch.from_numpy(np.stack(each)) for each in zip(*examples, strict=True))
    optimiser = torch.optim.AdamW(detector.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=STEPS)
    for _ in range(STEPS):
        chosen = rng.integers(SCENES, size=BATCH)
        found, wanted = detector(images[chosen] / 255), targets[chosen]
        has_box = wanted[:, 4:].sum(1)
        box_loss = ((found - wanted)[:, :4].abs().sum(1) / detector.cells[2] * has_box).sum()
        class_loss = functional.binary_cross_entropy(found[:, 4:], wanted[:, 4:], reduction="sum")
        optimiser.zero_grad()
        ((box_loss + class_loss) / has_box.sum()).backward()
        optimiser.step()
        schedule.step()
    return detector.eval()


def export(detector: Detector, folder: Path) -> None:
    model = openvino.convert_model(detector, example_input=torch.zeros(1, 3, SIDE, SIDE), input=[-1, 3, SIDE, SIDE])
    model.output().set_names({"boxes"})
    for key, value in MODEL_INFO.items():
        model.set_rt_info(value, ["model_info", key])
    openvino.save_model(model, folder / "detector.xml")


if __name__ == "__main__":
    export(trained(), Path(sys.argv[1]))

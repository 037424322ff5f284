"""Image files as people have them, and how one becomes a model's input."""

import math
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from irkit import limits
from irkit.errors import FileError, InputError, IrkitError
from irkit.ir.atomic import write_file
from irkit.ir.model import Shape
from irkit.ir.recognise import recognise_placeholder
from irkit.media.layout import ImageLayout
from irkit.text import shape_text

# Pillow knows more, but some of those start other programs.
_FORMATS = {
    ".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP", ".tif": "TIFF", ".tiff": "TIFF",
    ".webp": "WEBP", ".gif": "GIF", ".ppm": "PPM", ".pgm": "PPM",
}  # fmt: skip


def has_image_suffix(path: Path) -> bool:
    return path.suffix.lower() in _FORMATS


def read_image(path: Path) -> Image.Image:
    """Upright, as 8-bit RGB. Alpha is dropped, as OpenCV drops it."""
    Image.MAX_IMAGE_PIXELS = None  # IMAGE_PIXELS takes its place, since the user can raise that
    try:
        with warnings.catch_warnings(), Image.open(path, formats=list(dict.fromkeys(_FORMATS.values()))) as image:
            warnings.simplefilter("ignore")  # about damaged metadata
            limits.IMAGE_PIXELS.enforce(image.width * image.height, str(path))
            return _as_rgb(ImageOps.exif_transpose(image) or image)
    except (IrkitError, MemoryError):
        raise
    except UnidentifiedImageError:
        with path.open("rb") as file:
            other = recognise_placeholder(file.read(512))
        other = other or "not an image (PNG, JPEG, BMP, TIFF, WebP, GIF, PPM), a .npy or a .npz."
        raise FileError(f"{path} is {other}") from None
    except Exception as error:  # Pillow's decoders share no base class
        reason = getattr(error, "strerror", None) or f"the image is damaged ({error})"
        raise FileError(f"Cannot read {path}: {reason}.") from None


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # 16-bit grey, which `convert` would clip to white
        image = Image.fromarray(np.rint(np.asarray(image) / 257).clip(0, 255).astype(np.uint8))
    return image.convert("RGB")


def write_image(path: Path, image: Image.Image) -> None:
    write_file(path, lambda file: image.save(file, _FORMATS[path.suffix.lower()]))


def image_tensor(image: Image.Image, shape: Shape, layout: ImageLayout) -> np.ndarray:
    """BGR or grey, 0 to 255, resized to `shape`. A dynamic size keeps the image's, and a batch repeats it."""
    channels, height, width = (shape[axis] for axis in (layout.channels, layout.height, layout.width))
    height, width = (image.height if height < 0 else height), (image.width if width < 0 else width)
    batch = [abs(size) for size in shape[:-3]]
    if 0 in (*batch, height, width):
        raise InputError(f"An image cannot fill the empty shape {shape_text(shape)}.")
    limits.TENSOR_BYTES.enforce(4 * math.prod((*batch, max(channels, 3), height, width)), "The resized image")
    resized = image.resize((width, height), Image.Resampling.BILINEAR)
    pixels = np.asarray(resized.convert("L"))[..., None] if channels == 1 else np.asarray(resized)[..., ::-1]
    if not layout.channels_last:
        pixels = pixels.transpose(2, 0, 1)
    return np.broadcast_to(pixels, (*batch, *pixels.shape)).astype(np.float32, order="C")

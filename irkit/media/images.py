"""Image files as people have them, and how one becomes a model's input."""

import math
import re
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError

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
_SAMPLE_FORMAT = 339  # a TIFF tag


def has_image_suffix(path: Path) -> bool:
    return path.suffix.lower() in _FORMATS


@dataclass(frozen=True)
class LoadedImage:
    rgb: Image.Image
    """With 8 bits, to feed or to draw on."""
    plane: np.ndarray | None = None
    """The values of a float or 32-bit image, which are fed in place of `rgb`."""
    was_16_bit: bool = False

    @property
    def range_text(self) -> str:
        if self.plane is not None:
            return f"its own {self.plane.dtype} values"
        return "16-bit values scaled to 0 to 255" if self.was_16_bit else "0 to 255"


def read_image(path: Path) -> LoadedImage:
    """Upright. Alpha is dropped, as OpenCV drops it."""
    Image.MAX_IMAGE_PIXELS = None  # IMAGE_PIXELS takes its place, since the user can raise that
    try:
        with warnings.catch_warnings(), Image.open(path, formats=list(dict.fromkeys(_FORMATS.values()))) as image:
            warnings.simplefilter("ignore")  # about damaged metadata
            limits.IMAGE_PIXELS.enforce(image.width * image.height, str(path))
            return _loaded(image)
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


def _loaded(file: ImageFile.ImageFile) -> LoadedImage:
    was_16_bit, is_unsigned = _has_16_bits(file), getattr(file, "tag_v2", {}).get(_SAMPLE_FORMAT, (1,)) == (1,)
    image = ImageOps.exif_transpose(file) or file
    if not image.mode.startswith(("I", "F")):
        return LoadedImage(image.convert("RGB"), was_16_bit=was_16_bit)
    values = np.asarray(image)
    if was_16_bit:  # grey, which `convert` would clip to white
        return LoadedImage(_grey_image(values / 257), was_16_bit=True)
    if image.mode == "I" and is_unsigned:  # Pillow knows only signed integers
        values = values.view(np.uint32)
    shown = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0)
    return LoadedImage(_grey_image((shown - shown.min()) * 255 / (np.ptp(shown) or 1)), plane=values)


def _has_16_bits(file: ImageFile.ImageFile) -> bool:
    """Unsigned ones. Only the decoder's arguments tell, since Pillow narrows colour to 8 bits as it loads."""
    arguments = file.tile[0][3] if file.tile else ()
    if file.format == "PPM" and file.mode != "F" and isinstance(arguments, tuple) and isinstance(arguments[-1], int):
        return file.mode == "I" or arguments[-1] > 255  # the file's largest value
    return bool(re.search(r"(I;16|;16[BLN])(?![BLN]?S)", str(arguments)))


def _grey_image(values: np.ndarray) -> Image.Image:
    return Image.fromarray(np.rint(values).clip(0, 255).astype(np.uint8)).convert("RGB")


def write_image(path: Path, image: Image.Image) -> None:
    write_file(path, lambda file: image.save(file, _FORMATS[path.suffix.lower()]))


def image_tensor(loaded: LoadedImage, shape: Shape, layout: ImageLayout) -> np.ndarray:
    """BGR or grey, resized to `shape`. A dynamic size keeps the image's, and a batch repeats it."""
    image = loaded.rgb
    channels, height, width = (shape[axis] for axis in (layout.channels, layout.height, layout.width))
    height, width = (image.height if height < 0 else height), (image.width if width < 0 else width)
    batch = [abs(size) for size in shape[:-3]]
    if 0 in (*batch, height, width):
        raise InputError(f"An image cannot fill the empty shape {shape_text(shape)}.")
    limits.TENSOR_BYTES.enforce(4 * math.prod((*batch, max(channels, 3), height, width)), "The resized image")
    if loaded.plane is None:
        resized = image.resize((width, height), Image.Resampling.BILINEAR)
        pixels = np.asarray(resized.convert("L"))[..., None] if channels == 1 else np.asarray(resized)[..., ::-1]
    else:
        plane = loaded.plane
        if plane.shape != (height, width):
            plane = np.asarray(
                Image.fromarray(plane.astype(np.float32)).resize((width, height), Image.Resampling.BILINEAR)
            )
        pixels = np.dstack([plane] * (1 if channels == 1 else 3))
    if not layout.channels_last:
        pixels = pixels.transpose(2, 0, 1)
    dtype = np.float32 if loaded.plane is None else pixels.dtype
    return np.broadcast_to(pixels, (*batch, *pixels.shape)).astype(dtype, order="C")

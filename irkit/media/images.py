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
from irkit.ir.bounds import Dimension
from irkit.ir.model import Shape, Tensor
from irkit.ir.recognise import recognise_placeholder
from irkit.media.framing import Framing, Size
from irkit.media.layout import ImageLayout

# Pillow knows more, but some of those start other programs.
_FORMATS = {
    ".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".bmp": "BMP", ".tif": "TIFF", ".tiff": "TIFF",
    ".webp": "WEBP", ".gif": "GIF", ".ppm": "PPM", ".pgm": "PPM",
}  # fmt: skip
_SAMPLE_FORMAT = 339  # a TIFF tag
_DETECTOR_STRIDE = 32
"""Models that pad their pictures need sizes that their coarsest grid divides."""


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


def image_shape(tensor: Tensor, layout: ImageLayout, picture: Size, resize_type: str) -> Shape:
    """An open size is the picture's, or the nearest that the bounds allow."""
    step = _DETECTOR_STRIDE if resize_type.startswith("fit_to_window") else 1
    wanted = [1] * len(tensor.shape)
    wanted[layout.channels] = 3
    wanted[layout.height], wanted[layout.width] = (math.ceil(side / step) * step for side in picture)
    sizes = zip(tensor.shape, map(Dimension.nearest, tensor.bounds, wanted), strict=True)
    if 0 in (shape := tuple(nearest if own < 0 else own for own, nearest in sizes)):
        raise InputError(f"An image cannot fill the empty shape {tensor.shape_text}.")
    return shape


def image_tensor(
    loaded: LoadedImage, shape: Shape, layout: ImageLayout, framing: Framing, pad_value: float = 0
) -> np.ndarray:
    """BGR or grey, in the size of `framing` and the rest of `shape`. A batch repeats the image."""
    channels, batch = shape[layout.channels], shape[:-3]
    limits.TENSOR_BYTES.enforce(4 * math.prod((*batch, 3, *framing.size)), "The resized image")
    left, top, right, bottom = framing.filled
    pixels = _resized(loaded, (bottom - top, right - left), framing.seen, channels)
    pixels = pixels.astype(np.float32) if loaded.plane is None else pixels
    padding = (top, framing.size[0] - bottom), (left, framing.size[1] - right), (0, 0)
    pixels = np.pad(pixels, padding, constant_values=pad_value)
    if not layout.channels_last:
        pixels = pixels.transpose(2, 0, 1)
    return np.broadcast_to(pixels, (*batch, *pixels.shape)).copy()


def _resized(loaded: LoadedImage, size: Size, part: np.ndarray, channels: int) -> np.ndarray:
    """Height by width by channels. `part` has corners in fractions of the image."""
    left, top, right, bottom = (part * np.tile(loaded.rgb.size, 2)).tolist()

    def resized(image: Image.Image) -> Image.Image:
        return image.resize(size[::-1], Image.Resampling.BILINEAR, (left, top, right, bottom))

    if loaded.plane is None:
        image = resized(loaded.rgb)
        return np.asarray(image.convert("L"))[..., None] if channels == 1 else np.asarray(image)[..., ::-1]
    is_unchanged = loaded.plane.shape == size == (bottom - top, right - left)
    plane = loaded.plane if is_unchanged else np.asarray(resized(Image.fromarray(loaded.plane.astype(np.float32))))
    return np.dstack([plane] * channels)

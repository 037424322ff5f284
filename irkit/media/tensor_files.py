"""NumPy's .npy and .npz files, with no pickle and no allocation on a header's say-so."""

import io
import math
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from irkit import limits
from irkit.errors import FileError, IrkitError
from irkit.ir.atomic import write_file
from irkit.text import shape_text

_LONGEST_HEADER = 16 << 10
_CHUNK = 16 << 20


def holds_tensors(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def read_tensors(path: Path) -> np.ndarray | dict[str, np.ndarray]:
    """The array of a .npy, or the named arrays of a .npz. The content decides which it is."""
    with _reading(path), path.open("rb") as file:
        is_archive = file.read(2) == b"PK"
        file.seek(0)
        if not is_archive:
            return _read_array(file, str(path))
        with zipfile.ZipFile(file) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            limits.TENSOR_BYTES.enforce(sum(member.file_size for member in members), f"{path}, unpacked")
            return {
                member.filename.removesuffix(".npy"): _read_array(archive.open(member), f"{member.filename} in {path}")
                for member in members
            }


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (IrkitError, MemoryError):
        raise
    except Exception as error:  # zipfile, its codecs and NumPy's header parser share no base class
        reason = getattr(error, "strerror", None) or f"it is not a sound NumPy file ({str(error)[:120]})"
        raise FileError(f"Cannot read {path}: {reason}.") from None


def _read_array(file: IO[bytes], described: str) -> np.ndarray:
    start = io.BytesIO(file.read(_LONGEST_HEADER))
    read_header = npy.read_array_header_1_0 if npy.read_magic(start) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read_header(start)
    if dtype.kind not in "biuf":
        held = "pickled Python objects, which irkit never loads" if dtype.hasobject else f"values of type {dtype}"
        raise FileError(f"{described} holds {held}. Save a plain array of real numbers.")
    if min(shape, default=0) < 0:
        raise FileError(f"{described} is damaged: its header gives a negative size.")
    needed = math.prod(shape) * dtype.itemsize
    limits.TENSOR_BYTES.enforce(needed, described)
    content = bytearray(start.read(needed))
    while chunk := file.read(min(_CHUNK, needed - len(content))):
        content += chunk
    if len(content) < needed:
        whole = f"{dtype} {shape_text(shape)} takes {needed:,} bytes"
        raise FileError(f"{described} is cut short: {whole}, and it has {len(content):,}.")
    return np.frombuffer(content, dtype).reshape(shape, order="F" if fortran_order else "C")


def write_npy(path: Path, array: np.ndarray) -> None:
    write_file(path, lambda file: np.save(file, array, allow_pickle=False))


def write_npz(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    """`np.savez` takes names as keywords, so it cannot store a tensor named "file"."""

    def write(file: IO[bytes]) -> None:
        with zipfile.ZipFile(file, "w") as archive:
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)

    write_file(path, write)

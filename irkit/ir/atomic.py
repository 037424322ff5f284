"""Replaces files so that a full disk, Ctrl-C or a kill loses nothing.

Two files cannot be renamed in one step. So both new files are first complete on disk under `.pending` names, and the
.bin moves into place before the .xml. A pending .xml with no pending .bin then means exactly one thing: the pair is
torn, and one more rename mends it.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from irkit.errors import FileError

Writer = Callable[[BinaryIO], object]


def write_file(path: Path, write: Writer) -> None:
    """Replaces one file in one step."""
    with _writing(path), _staged(path, write) as staged:
        os.replace(staged, path)


def write_pair(xml: Path, write_xml: Writer, weights: Path, write_weights: Writer) -> None:
    pending_xml, pending_weights = _pending(xml)
    with _writing(xml), _staged(weights, write_weights) as staged_weights, _staged(xml, write_xml) as staged_xml:
        _settle(xml)
        try:
            os.replace(staged_weights, pending_weights)
            os.replace(staged_xml, pending_xml)
            os.replace(pending_weights, weights)
            os.replace(pending_xml, xml)
        finally:
            _settle(xml)


def require_finished_save(xml: Path) -> None:
    if _is_torn(xml):
        raise FileError(
            f"A save of {xml} was interrupted: the .bin is new and the .xml is old. "
            f"To finish it, rename {_pending(xml)[0]} to {xml.name}."
        )


def _pending(xml: Path) -> tuple[Path, Path]:
    return xml.with_name(xml.name + ".pending"), xml.with_name(xml.name + ".bin.pending")


def _is_torn(xml: Path) -> bool:
    pending_xml, pending_weights = _pending(xml)
    return os.path.exists(pending_xml) and not os.path.exists(pending_weights)


def _settle(xml: Path) -> None:
    """Finishes a save whose .bin has landed, and undoes one whose .bin has not."""
    if _is_torn(xml):
        os.replace(_pending(xml)[0], xml)
    for leftover in _pending(xml):  # the .xml first, or the state between would read as torn
        leftover.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from None


@contextmanager
def _staged(target: Path, write: Writer) -> Iterator[Path]:
    if target.is_dir():
        raise FileError(f"Cannot write {target}: it is a folder.")
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = target.with_name(f".irkit-{os.urandom(6).hex()}.tmp")
    try:
        with staged.open("xb") as file:
            write(file)
            file.flush()
            os.fsync(file.fileno())
        with suppress(OSError):
            shutil.copymode(target, staged)
        yield staged
    finally:
        staged.unlink(missing_ok=True)

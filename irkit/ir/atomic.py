"""Replaces files so that a full disk, Ctrl-C or a kill loses nothing.

Two files cannot be renamed in one step. So both new files are first complete on disk under `.pending` names, and the
.bin moves into place before the .xml. A pending .xml with no pending .bin then means exactly one thing: the pair is
torn, and one more rename mends it.

Windows replaces no file that is open, but it renames one that was opened as `open_shared` does. Such a file is moved
aside, and goes when its last reader closes it.
"""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from irkit.errors import FileError

Writer = Callable[[BinaryIO], object]
SCRATCH_PREFIX = ".irkit-"


def write_file(path: Path, write: Writer) -> None:
    """Replaces one file in one step."""
    with _writing(path), _staged(path, write) as staged:
        replace(staged, path)


def write_pair(xml: Path, write_xml: Writer, weights: Path, write_weights: Writer) -> None:
    pending_xml, pending_weights = _pending(xml)
    with _writing(xml), _staged(weights, write_weights) as staged_weights, _staged(xml, write_xml) as staged_xml:
        require_replaceable(xml, weights)
        _settle(xml)
        try:
            os.replace(staged_weights, pending_weights)
            os.replace(staged_xml, pending_xml)
            replace(pending_weights, weights)
            replace(pending_xml, xml)
        finally:
            _settle(xml)


def scratch_path(folder: Path) -> Path:
    return folder / f"{SCRATCH_PREFIX}{os.urandom(6).hex()}.tmp"


def require_replaceable(*paths: Path) -> None:
    """For a save of several files, which should not fail half way."""
    for path in paths:
        if path.is_dir():
            raise FileError(f"Cannot write {path}: it is a folder.")
        if sys.platform == "win32" and path.exists():
            if not os.access(path, os.W_OK):
                raise FileError(f"Cannot write {path}: it is read-only.")
            try:
                os.close(_open_on_windows(path, _DELETE))
            except OSError as error:
                raise FileError(
                    f"Cannot replace {path}, so nothing was changed. {str(error.strerror).rstrip('.')}. "
                    "Close the program that has it open, or save under another name."
                ) from None


def replace(new: Path, target: Path) -> None:
    """`os.replace`, also for a target that irkit has mapped, in this process or another."""
    try:
        os.replace(new, target)
    except PermissionError:
        if sys.platform != "win32" or not target.is_file():
            raise
        aside = scratch_path(target.parent)
        try:
            os.replace(target, aside)
            os.replace(new, target)
        finally:
            if target.exists():
                remove(aside)
            else:
                os.replace(aside, target)


def remove(path: Path) -> None:
    """If it can. On Windows a file that is open gives up its name now, and goes when it is closed."""
    with suppress(OSError):
        if sys.platform == "win32" and path.is_file() and not path.is_symlink():
            os.close(os.open(path.replace(scratch_path(path.parent)), os.O_RDONLY | os.O_TEMPORARY))
        else:
            path.unlink()


def open_shared(path: Path) -> BinaryIO:
    """For reading, without keeping a save from replacing the file."""
    if sys.platform == "win32":
        return open(_open_on_windows(path, _READ), "rb")
    return path.open("rb")


if sys.platform == "win32":
    import ctypes
    import msvcrt
    from ctypes import wintypes

    _READ, _DELETE, _SHARE_EVERYTHING, _OPEN_EXISTING = 0x80000000, 0x10000, 7, 3

    def _open_on_windows(path: Path, access: int) -> int:
        """Python's own `open` forbids others to rename the file."""
        create = ctypes.WinDLL("kernel32", use_last_error=True).CreateFileW
        create.restype = wintypes.HANDLE
        handle = create(str(path), wintypes.DWORD(access), _SHARE_EVERYTHING, None, _OPEN_EXISTING, 0, None)
        if handle == wintypes.HANDLE(-1).value:
            raise ctypes.WinError(ctypes.get_last_error())
        return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)


def require_finished_save(xml: Path, weights: Path) -> None:
    pending_xml, pending_weights = _pending(xml)
    if os.path.exists(pending_xml) and os.path.exists(pending_weights) and not os.path.exists(weights):
        raise FileError(
            f"A save of {xml} was interrupted, and it has no .bin. To finish it, rename {pending_weights} to "
            f"{weights.name}, and then {pending_xml} to {xml.name}."
        )
    if _is_torn(xml):
        raise FileError(
            f"A save of {xml} was interrupted: the .bin is new and the .xml is old. "
            f"To finish it, rename {pending_xml} to {xml.name}."
        )


def _pending(xml: Path) -> tuple[Path, Path]:
    return xml.with_name(xml.name + ".pending"), xml.with_name(xml.name + ".bin.pending")


def _is_torn(xml: Path) -> bool:
    pending_xml, pending_weights = _pending(xml)
    return os.path.exists(pending_xml) and not os.path.exists(pending_weights)


def _settle(xml: Path) -> None:
    """Finishes a save whose .bin has landed, and undoes one whose .bin has not."""
    if _is_torn(xml):
        replace(_pending(xml)[0], xml)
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
    require_replaceable(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    staged = scratch_path(target.parent)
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

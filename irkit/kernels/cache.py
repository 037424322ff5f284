"""Small files kept between processes. One that is damaged, stale or unwritable costs only the time to make it again."""

import hashlib
import os
from contextlib import suppress
from dataclasses import astuple
from functools import cache
from pathlib import Path

import llvmlite

from irkit.errors import FileError
from irkit.ir.atomic import write_file
from irkit.kernels.processor import processor

_DIGEST_BYTES = 32


def cache_root() -> Path:
    if chosen := os.environ.get("IRKIT_CACHE_DIR"):
        return Path(chosen)
    if numbas := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(numbas, "irkit")
    import platformdirs

    return platformdirs.user_cache_path("irkit")


@cache
def _fingerprint() -> str:
    """Changes with any kernel's source, with the processor and with LLVM."""
    digest = hashlib.sha256(repr((astuple(processor()), llvmlite.__version__)).encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    return digest.hexdigest()[:20]


def _seal(name: str, content: bytes) -> bytes:
    return hashlib.sha256(f"{_fingerprint()}/{name}".encode() + content).digest()


def recall(name: str) -> bytes | None:
    try:
        stored = (cache_root() / _fingerprint() / name).read_bytes()
    except OSError:
        return None
    seal, content = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return content if seal == _seal(name, content) else None


def remember(name: str, content: bytes) -> None:
    with suppress(FileError, OSError):
        write_file(cache_root() / _fingerprint() / name, lambda file: file.write(_seal(name, content) + content))

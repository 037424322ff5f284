"""Replaces a set of files that one index file names, so that a kill at any moment leaves the old set or the new.

The new set is made in a scratch folder, and an interim index that names it there replaces the old index. Nothing names
the old files then, so they can be replaced one by one. The final index comes last. A reader needs no recovery.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from irkit.errors import FileError
from irkit.ir import atomic
from irkit.ir.weights import keep_loaded_models_valid


class Staging:
    """Write the new files and the final index into `folder`, write `interim_index`, and then `publish`."""

    def __init__(self, index: Path) -> None:
        self._index, self._home = index, index.parent
        self.folder = atomic.scratch_path(self._home)
        self.interim_index = atomic.scratch_path(self.folder)

    def __enter__(self) -> Staging:
        self._sweep()
        return self

    def __exit__(self, *_: object) -> None:
        self._sweep()

    def publish(self, names: Sequence[str], remove_first: Sequence[str]) -> None:
        for name in (*names, *remove_first):
            keep_loaded_models_valid(self._home / name)
        try:
            atomic.replace(self.interim_index, self._index)
        finally:
            if not self.interim_index.exists():
                self._finish(names, remove_first)

    def _finish(self, names: Sequence[str], remove_first: Sequence[str]) -> None:
        try:
            self._put_in_place(names, remove_first)
        except KeyboardInterrupt:
            if (self.folder / self._index.name).exists():
                self._put_in_place(names, remove_first)
            raise
        except OSError as error:
            raise FileError(
                f"Cannot move the new files into {self._home}: {error.strerror or error}. They are whole, and "
                f"{self._index.name} finds them in {self.folder.name}. The next save moves them."
            ) from None

    def _put_in_place(self, names: Sequence[str], remove_first: Sequence[str]) -> None:
        for name in remove_first:
            atomic.remove(self._home / name)
        for name in names:
            twin = atomic.scratch_path(self.folder)
            try:
                os.link(self.folder / name, twin)
            except OSError:  # a file system with no hard links
                with (self.folder / name).open("rb") as file:
                    atomic.write_file(twin, partial(shutil.copyfileobj, file))
            atomic.replace(twin, self._home / name)
        atomic.replace(self.folder / self._index.name, self._index)

    def _sweep(self) -> None:
        """Removes the scratch folders of this save and of killed ones, but for one that the index names."""
        with suppress(OSError):
            index = self._index.read_bytes() if self._index.exists() else b""
            for scratch in self._home.glob(f"{atomic.SCRATCH_PREFIX}*"):
                if os.fsencode(scratch.name) not in index:
                    shutil.rmtree(scratch, ignore_errors=True)

"""Runs a compiled model on one input or on a folder of them, and reports as it goes."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from irkit.analysis.facts import takes_raw_pixels
from irkit.analysis.model_info import ModelInfo
from irkit.cli.common import print_error, refuse_overwrite
from irkit.cli.feeding import Fed, Feeding, split_named_file
from irkit.errors import FileError, InputError, IrkitError
from irkit.ir.model import Model
from irkit.ir.names import Names
from irkit.loading import load
from irkit.media.framing import Framing
from irkit.media.images import has_image_suffix
from irkit.media.labels import read_labels
from irkit.media.layout import image_layout
from irkit.media.presenter import Presenter, Style
from irkit.media.summaries import summary_lines
from irkit.media.tensor_files import holds_tensors
from irkit.runtime.network import compile
from irkit.text import counted, listed, printable

_DEFAULT_LIMITS = {"confidence_threshold": 0.5, "iou_threshold": 0.45}


@dataclass(frozen=True)
class Runnable:
    """A model or a plan, before it is compiled."""

    model: Model
    """For a plan, a model that has only its inputs."""
    described: Model
    """The model whose metadata counts. For a plan, the part that reads its image."""
    output_names: list[str]
    compile: Callable[..., Any]

    @property
    def scales_itself(self) -> bool:
        return takes_raw_pixels(self.described) or any(each.dtype.kind != "f" for each in self.model.inputs)


def open_runnable(path: Path, weights: Path | None, outputs: Sequence[str], tune: bool) -> Runnable:
    if path.suffix.lower() == ".json" or os.path.isfile(path / "plan.json"):
        if weights or outputs or tune:
            raise InputError(
                "-w, --output and --tune apply to one model. Name the .xml of one part, not the whole plan."
            )
        from irkit.fitting.plan import load_plan  # slow to import, and a model does not need it

        plan = load_plan(path)
        images = {tensor.name for tensor in plan.inputs if image_layout(tensor.shape)}
        readers = (part.model for part in plan.parts if any(each.name in images for each in part.model.inputs))
        return Runnable(
            plan._input_model,
            next(readers, plan.parts[0].model),
            [tensor.name for tensor in plan.outputs],
            plan.compile,
        )
    model = load(path, weights)
    wanted = list(dict.fromkeys(name for text in outputs for name in Names(model).split(text)))
    names = wanted or list(dict.fromkeys(tensor.name for tensor in model.outputs))
    return Runnable(model, model, names, partial(compile, model, outputs=wanted or None, tune=tune))


def choose_style(
    info: ModelInfo, labels_path: Path | None, threshold: float | None, top: int, opacity: float
) -> tuple[Style, list[str]]:
    """From the flags, else from the file, else by default; and a note on what came from the file."""
    labels = read_labels(labels_path) if labels_path else info.labels
    used = [counted(len(labels), "label")] if labels and not labels_path else []
    limits = {"confidence_threshold": threshold, "iou_threshold": None}
    for key in [key for key, given in limits.items() if given is None]:
        if (recorded := info.number(key)) is not None:
            used.append(f"{key} {recorded:g}")
        limits[key] = recorded
    score, iou = (_DEFAULT_LIMITS[key] if value is None else value for key, value in limits.items())
    notes = [f"Using the file's {listed(used)}."] if used else []
    return Style(labels, not labels_path, top, score, iou, opacity), notes


@dataclass(frozen=True)
class Folder:
    """The -i that names a folder."""

    position: int
    input_name: str | None
    path: Path

    @classmethod
    def among(cls, feeding: Feeding, model: Model) -> "Folder | None":
        given = [cls(position, *split_named_file(text, model)) for position, text in enumerate(feeding.files)]
        folders = [each for each in given if os.path.isdir(each.path)]
        if len(folders) > 1:
            raise InputError("Only one -i can be a folder. To pair up several inputs, use a folder of .npz files.")
        return folders[0] if folders else None

    def files(self) -> list[Path]:
        """Its images, or if there are none its tensor files. Hidden files are left out."""
        visible = sorted(each for each in self.path.iterdir() if not each.name.startswith(".") and not each.is_dir())
        if found := list(filter(has_image_suffix, visible)) or list(filter(holds_tensors, visible)):
            return found
        raise FileError(f"The folder {self.path} holds no images, .npy or .npz files.")

    def check_target(self, target: Path) -> None:
        if not target.is_dir() and (target.exists() or holds_tensors(target) or has_image_suffix(target)):
            raise InputError(f"With a folder as -i, -o names a folder for the results, not the file {target}.")
        if target.is_dir() and target.samefile(self.path):
            raise InputError(f"The results would replace the inputs in {target}. Choose another folder for -o.")

    def feeding(self, feeding: Feeding, file: Path) -> Feeding:
        files = list(feeding.files)
        files[self.position] = str(file) if self.input_name is None else f"{self.input_name}={file}"
        return replace(feeding, files=tuple(files))


@dataclass(frozen=True)
class Runner:
    network: Callable[[Any], Mapping[str, np.ndarray]]
    info: ModelInfo
    style: Style
    force: bool
    quiet: bool
    scales_itself: bool
    """Whether the model is known to take pixels from 0 to 255."""

    def run_one(self, fed: Fed, target: Path | None) -> dict[str, Any]:
        return self._report(fed, self._present(fed), target)

    def run_folder(
        self, folder: Folder, feeding: Feeding, model: Model, target: Path | None, suffix: str | None
    ) -> list[dict[str, Any]]:
        """One entry for each file. A file that fails has an "error", and the rest still run."""
        files, entries = folder.files(), []
        stems = Counter(file.stem.lower() for file in files)
        for file in _with_progress(files):
            try:
                fed = folder.feeding(feeding, file).feed(model, self.info)
                presenter = self._present(fed)
                stem = file.stem if stems[file.stem.lower()] == 1 else file.name
                ending = suffix or ("png" if presenter.is_pictorial and fed.images else "npz")
                entry = self._report(fed, presenter, target and target / f"{stem}.{ending}")
            except IrkitError as error:
                entry = {"error": str(error)}
                print_error(str(error) if str(file) in str(error) else f"{file}: {error}")
            entries.append({"input": str(file), **entry})
        return entries

    def say(self, lines: Iterable[str]) -> None:
        if not self.quiet:
            for line in lines:
                click.echo(printable(line))

    def _present(self, fed: Fed) -> Presenter:
        shapes = [array.shape for array in fed.arrays.values() if array.ndim == 4]
        sizes = [(shape[axes.height], shape[axes.width]) for shape in shapes if (axes := image_layout(shape))]
        framings = [*fed.framings.values(), *(Framing.of(size, size) for size in sizes)]
        image, framing = next(iter(fed.images.values()), None), next(iter(framings), None)
        return Presenter(
            self.network(fed.arrays), image, framing, self.style, rgb=any(step.reverse for step in fed.steps)
        )

    def _report(self, fed: Fed, presenter: Presenter, target: Path | None) -> dict[str, Any]:
        summaries = presenter.summaries()
        self.say(f"Input  {note}" for note in fed.notes)
        self.say(f"Note: {line}" for line in fed.model_info_lines)
        for summary in summaries:
            head, *details = summary_lines(summary, self.style.top)
            self.say([f"Output {head}", *details])
        warnings = presenter.notes()
        if presenter.is_yolo and fed.images and not (fed.steps or self.scales_itself):
            warnings.append(
                "A YOLO usually expects RGB from 0 to 1, and got BGR from 0 to 255. "
                "If the boxes are wrong, add --reverse_input_channels --scale_values 255."
            )
        self.say(f"Note: {note}" for note in warnings)
        if target:
            refuse_overwrite([target], self.force)
            presenter.write(target)
            self.say([f"Wrote {target}"])
        return {
            "inputs": [*fed.notes, *fed.model_info_lines],
            "outputs": summaries,
            "warnings": warnings,
            "written": target and str(target),
        }


def _with_progress(files: list[Path]) -> Iterator[Path]:
    """The bar is drawn anew under each file's lines, and only on a terminal."""
    if not sys.stderr.isatty():
        yield from files
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()) as progress:
        yield from progress.track(files, description="Running")

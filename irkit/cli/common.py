"""What every command shares: error handling, the model argument, and output."""

import functools
import glob
import io
import json
import math
import os
import sys
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from irkit.cli import exit_interrupted
from irkit.errors import FileError, InputWarning, IrkitError
from irkit.ir.model import Model
from irkit.loading import load
from irkit.text import on_windows, printable, unescaped

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
PATH = click.Path(path_type=Path)
EXIT_FINDINGS, EXIT_BAD_INPUT = 1, 2
_EXIT_CLOSED_PIPE = 141  # as a shell reports the signal


class Command(click.Command):
    """Use as `@click.command(cls=Command)`. An IrkitError becomes one message and exit status 2."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.context_settings.setdefault("help_option_names", ["-h", "--help"])

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if on_windows():
            args = [each for word in args for each in _expanded(word)]
        return super().parse_args(ctx, [unescaped(word) for word in args])

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):  # a name that the console cannot show must not end the command
                stream.reconfigure(errors="backslashreplace")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", InputWarning)
                warnings.showwarning = functools.partial(_show_once, set())
                return super().invoke(ctx)
        except IrkitError as error:
            print_error(str(error))
        except MemoryError:
            print_error("Out of memory. Close other programs, or use a smaller input (`irkit reshape`).")
        except BrokenPipeError:  # the reader has seen enough, as with `| head`
            _discard_output()
            ctx.exit(_EXIT_CLOSED_PIPE)
        except OSError as error:
            _discard_output()
            print_error(f"{error.filename or 'Reading or writing failed'}: {error.strerror or error}.")
        except KeyboardInterrupt:
            exit_interrupted()
        ctx.exit(EXIT_BAD_INPUT)


def _expanded(word: str) -> list[str]:
    """Windows leaves `~`, `*` and `?` to the program. click would also expand `[0]`, `$a` and `%a%`, as names have."""
    word = os.path.expanduser(word)
    is_pattern = "*" in word or "?" in word
    return (is_pattern and sorted(glob.glob(word.replace("[", "[[]"), recursive=True))) or [word]


def print_error(message: str) -> None:
    click.echo(f"Error: {printable(message)}", err=True)


def _show_once(shown: set[str], message: Warning | str, *_: object) -> None:
    """A command may run a model many times on one input."""
    if str(message) not in shown:
        shown.add(str(message))
        click.echo(f"Warning: {printable(str(message))}", err=True)


def _discard_output() -> None:
    """If stdout is what failed, Python's last flush would fail again, with a traceback."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def spellings(name: str) -> list[str]:
    """`--input_shape` as Model Optimizer has it, and `--input-shape`."""
    return [f"--{name}", f"--{name.replace('_', '-')}"]


@dataclass(frozen=True)
class ModelFiles:
    """The values of MODEL, -m and -w."""

    argument: Path | None
    option: Path | None
    weights: Path | None

    @property
    def path(self) -> Path:
        path = self.argument or self.option
        if path is None or (self.argument and self.option):
            raise click.UsageError("Name one model, as MODEL or with -m.")
        return path

    def load(self) -> Model:
        return load(self.path, self.weights)


def gathered(name: str, into: Callable[..., object], **parameters: Decorator) -> Decorator:
    """Adds click's `parameters` to a command, which gets their values as one argument: `name`, made by `into`."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def command(**values: Any) -> Any:
            made = into(**{key: values.pop(key) for key in parameters})
            return function(**values, **{name: made})

        decorated: Callable[..., Any] = command
        for parameter in reversed(parameters.values()):
            decorated = parameter(decorated)
        return decorated

    return decorate


weights_option = click.option("-w", "--weights", type=PATH, help="The .bin, if it is not beside the .xml.")
model_arguments = gathered(
    "source",
    ModelFiles,
    argument=click.argument("argument", metavar="MODEL", type=PATH, required=False),
    option=click.option("-m", "--model", "option", type=PATH, help="The model, in place of MODEL."),
    weights=weights_option,
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
threads_option = click.option("--threads", type=click.IntRange(min=1), help="By default, all that the process may use.")
backend_option = click.option(
    "--backend",
    type=click.Choice(["numba", "reference"], case_sensitive=False),
    help="The tuned kernels (the default, if Numba is there), or the plain NumPy definitions.",
)
force_option = click.option("--force", is_flag=True, help="Overwrite existing files.")


def refuse_overwrite(paths: Iterable[Path], force: bool) -> None:
    for path in paths:
        if os.path.lexists(path) and not force:
            raise FileError(f"{path} exists already. Choose another path, or pass --force to overwrite it.")


def print_json(document: object) -> None:
    """Strict JSON: a number that is not finite becomes null."""
    click.echo(json.dumps(_finite(document), indent=2))


def _finite(value: object) -> object:
    if isinstance(value, dict):
        return {key: _finite(each) for key, each in value.items()}
    if isinstance(value, (list, tuple)):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value

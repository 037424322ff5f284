"""The `irkit` and `check-model` commands. Each subcommand is the `command` of the module with its name."""

import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from irkit import __version__

COMMANDS = (
    "check",
    "info",
    "lint",
    "devices",
    "run",
    "cut",
    "drop",
    "reshape",
    "rename",
    "preprocess",
    "convert",
    "fit",
    "compare",
    "mend",
    "profile",
)
_EXIT_INTERRUPTED = 130  # as a shell reports the signal
_OWN_WILDCARDS: dict[str, Any] = {"windows_expand_args": False}  # see `Command.parse_args`


def exit_interrupted() -> NoReturn:
    click.echo("Interrupted.", err=True)
    sys.exit(_EXIT_INTERRUPTED)


def _command(name: str) -> click.Command:
    try:
        return import_module(f"irkit.cli.{name}").command
    except KeyboardInterrupt:
        exit_interrupted()


class _LazyGroup(click.Group):
    """Imports only the command that runs, so that a check stays quick."""

    def main(self, *args: Any, **options: Any) -> Any:
        return super().main(*args, **options | _OWN_WILDCARDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """With each command's whole first line, which click would cut off at the terminal's width."""
        helps = ((name, import_module(f"irkit.cli.{name}").command.help) for name in COMMANDS)
        with formatter.section("Commands"):
            formatter.write_dl([(name, text.partition("\n")[0]) for name, text in helps])

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(cmd_name) if cmd_name in COMMANDS else None


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="irkit")
def main() -> None:
    """Check, cut, convert and run OpenVINO IR models of every version.

    \b
    Example:
      irkit check model.xml -d MYRIAD
    """


def check_model() -> None:
    _command("check")(prog_name="check-model", **_OWN_WILDCARDS)

"""`irkit lint`."""

from pathlib import Path
from typing import Any

import click

from irkit.cli.common import (
    EXIT_BAD_INPUT,
    EXIT_FINDINGS,
    PATH,
    Command,
    json_option,
    print_error,
    print_json,
    weights_option,
)
from irkit.errors import IrkitError
from irkit.linter.findings import Report, tally
from irkit.linter.linting import lint
from irkit.loading import load
from irkit.reporting.findings_view import findings_text
from irkit.text import printable


@click.command("lint", cls=Command)
@click.argument("paths", metavar="MODEL...", type=PATH, nargs=-1)
@click.option("-m", "--model", "more_paths", type=PATH, multiple=True, help="A model, in place of MODEL.")
@weights_option
@json_option
def command(paths: tuple[Path, ...], more_paths: tuple[Path, ...], weights: Path | None, as_json: bool) -> None:
    """Find faults in models, whatever the device: broken edges, wrong shapes, and a .bin that does not fit.

    Exits 1 if a model has an error, and 2 if one cannot be read. Warnings and notes exit 0.
    With several models, --json prints a list.

    \b
    Examples:
      irkit lint model.xml
      irkit lint zoo/*.xml --json
    """
    paths += more_paths
    if not paths or (weights and len(paths) > 1):
        raise click.UsageError(
            "-w names the weights of one model, but there are several."
            if paths
            else "Name a model, as MODEL or with -m."
        )
    documents: list[dict[str, Any]] = []
    for path in paths:
        try:
            report = lint(load(path, weights))
        except IrkitError as error:
            if len(paths) == 1:
                raise
            print_error(f"{path}: {error}")
            documents.append({"model": str(path), "ok": False, "error": str(error)})
            continue
        documents.append({"model": str(path), **report.to_dict()})
        if not as_json:
            _print_report(path, report)
    if as_json:
        print_json(documents if len(paths) > 1 else documents[0])
    if any("error" in document for document in documents):
        raise SystemExit(EXIT_BAD_INPUT)
    if not all(document["ok"] for document in documents):
        raise SystemExit(EXIT_FINDINGS)


def _print_report(path: Path, report: Report) -> None:
    click.echo(f"{click.style(printable(str(path)), bold=True)}: {tally(report.findings)}")
    if report.findings:
        click.echo(f"\n{findings_text(report.findings)}\n")

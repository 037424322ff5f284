"""Writes a command's report to the files that its flags name."""

from pathlib import Path

import click

from irkit.cli.common import PATH
from irkit.ir.atomic import write_file
from irkit.text import printable

html_option = click.option("--html", "html_path", type=PATH, help="Also write a page with the graph. It works offline.")


def write_report(path: Path, content: str, quiet: bool) -> None:
    """`quiet` keeps stdout clean for JSON."""
    encoded = content.encode("utf-8", "backslashreplace")  # a file's name may hold bytes that are no text
    write_file(path, lambda file: file.write(encoded))
    if not quiet:
        click.echo(f"Wrote {printable(str(path))}")

"""Where a command's report goes: to the terminal as text or JSON, and to the files that its flags name."""

from collections.abc import Callable
from pathlib import Path

import click

from irkit.cli.common import PATH, Decorator, force_option, gathered, json_option, print_json, refuse_overwrite
from irkit.ir.atomic import write_file
from irkit.text import printable

html_option = click.option("--html", "html", type=PATH, help="Also write a page with the graph. It works offline.")


class Reports:
    def __init__(self, force: bool, as_json: bool, **paths: Path | None) -> None:
        self.force, self.as_json = force, as_json
        self.paths = {form: path for form, path in paths.items() if path}

    def claim(self) -> None:
        refuse_overwrite(self.paths.values(), self.force)

    def give(self, document: Callable[[], object], text: Callable[[], str], **files: Callable[[], str]) -> None:
        """Makes only the forms that were asked for."""
        if self.as_json:
            print_json(document())
        else:
            click.echo(text())
        for form, path in self.paths.items():
            write_report(path, files[form]())
            if not self.as_json:
                click.echo(f"Wrote {printable(str(path))}")


def report_options(**helps: str) -> Decorator:
    """Adds a flag for each form of file in `helps`, then --html, --force and --json. The command gets `reports`."""
    flags = {form: click.option(f"--{form}", type=PATH, help=text) for form, text in helps.items()}
    return gathered("reports", Reports, **flags, html=html_option, force=force_option, as_json=json_option)


def write_report(path: Path, content: str) -> None:
    encoded = content.encode("utf-8", "backslashreplace")  # a file's name may hold bytes that are no text
    write_file(path, lambda file: file.write(encoded))

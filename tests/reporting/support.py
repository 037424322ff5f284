import csv
import io

from click.testing import CliRunner

from irkit.cli import main

HOSTILE_NAMES = [
    "</script><script>alert(1)</script>",
    '"><img src=x onerror=alert(2)>',
    "</title></svg><!--<script>",
    "=cmd|' /C calc'!A0",
    "@SUM(1;+2)",
    "-rf",
    "[bold red]x[/] [/oops]",
    "$(touch planted); `touch planted` 'q' \"d\"",
    "{{ 7 * 7 }} &amp;",
    "../../planted",
    "__proto__",
    "\u5c42,\u00e9",
]


def invoke(*arguments, status=0):
    result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def page_of(command, model, folder, status=0):
    model.save(folder / "model.xml")
    invoke(command, folder / "model.xml", "--html", folder / "page.html", status=status)
    return folder / "page.html"


def names(page, selector):
    return page.locator(f"{selector} .name").all_text_contents()


def node(page, name):
    return page.locator(".node").filter(has=page.get_by_text(name, exact=True))


def table(page, title):
    return page.locator(".table").filter(has=page.get_by_role("heading", name=title, exact=True))


def column(card, position):
    return card.locator(f"tbody td:nth-child({position})").all_text_contents()

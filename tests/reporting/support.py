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

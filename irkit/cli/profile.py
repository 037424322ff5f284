"""`irkit profile`."""

from pathlib import Path
from typing import Any

import click

from irkit.cli.common import (
    PATH,
    Command,
    ModelFiles,
    force_option,
    json_option,
    model_arguments,
    print_json,
    refuse_overwrite,
    threads_option,
)
from irkit.cli.feeding import Feeding, feeding_options
from irkit.cli.reports import html_option, write_report

_SORT_KEYS = ("time", "flops", "bytes", "intensity", "gflops", "name", "type", "order")


@click.command("profile", cls=Command)
@model_arguments
@feeding_options
@click.option("--precision", default="FP32", metavar="FP32|FP16", help="How the model runs. Default: FP32.")
@threads_option
@click.option(
    "--repeats", type=click.IntRange(min=1), help="How many runs to time. By default, about a second's worth."
)
@click.option("--sort", type=click.Choice(_SORT_KEYS, case_sensitive=False), default="time", help="Default: time.")
@click.option(
    "--filter", "pattern", metavar="TEXT", help="List layers whose name, type or kernel has this text or glob."
)
@click.option("--top", type=click.IntRange(min=0), default=20, show_default=True, help="How many to list; 0 lists all.")
@click.option("--csv", "csv_path", type=PATH, help="Also write every layer as CSV.")
@click.option("--trace", "trace_path", type=PATH, help="Also write a Chrome trace, which Perfetto opens.")
@html_option
@force_option
@json_option
def command(
    source: ModelFiles,
    feeding: Feeding,
    sort: str,
    pattern: str | None,
    top: int,
    csv_path: Path | None,
    trace_path: Path | None,
    html_path: Path | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Time each layer on this machine's CPU, and set it against the machine's limits.

    --sort, --filter and --top choose what the terminal lists. Files and JSON hold every layer, in running order.

    \b
    Examples:
      irkit profile model.xml --sort flops --filter convolution --top 10
      irkit profile model.xml --csv layers.csv --trace trace.json --html profile.html
    """
    # Imported here, so that --help and completion do not need the runtime.
    from irkit.diagnosis.profile.profiling import profile
    from irkit.reporting import profile_view

    model = source.load()
    refuse_overwrite(filter(None, (csv_path, trace_path, html_path)), force)
    found = profile(model, feeding.feed(model).arrays, **options)
    if as_json:
        print_json(found.to_dict())
    else:
        layers = profile_view.chosen_layers(found, "seconds" if sort == "time" else sort, pattern)
        click.echo(profile_view.profile_text(found, model, layers, top))
    if csv_path:
        write_report(csv_path, profile_view.profile_csv(found), as_json)
    if trace_path:
        write_report(trace_path, profile_view.profile_trace(found), as_json)
    if html_path:
        write_report(html_path, profile_view.profile_page(model, found), as_json)

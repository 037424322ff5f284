"""`irkit profile`."""

from dataclasses import replace
from typing import Any

import click

from irkit.cli.common import Command, ModelFiles, model_arguments, threads_option
from irkit.cli.feeding import Feeding, feeding_options
from irkit.cli.reports import Reports, report_options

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
@report_options(csv="Also write every layer as CSV.", trace="Also write a Chrome trace, which Perfetto opens.")
def command(
    source: ModelFiles, feeding: Feeding, sort: str, pattern: str | None, top: int, reports: Reports, **options: Any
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
    reports.claim()
    fed = feeding.feed(model)
    with fed.blamed():
        found = profile(model, fed.arrays, **options)
    found = replace(found, notes=[*fed.model_info_lines, *found.notes])
    layers = profile_view.chosen_layers(found, "seconds" if sort == "time" else sort, pattern)
    reports.give(
        found.to_dict,
        lambda: profile_view.profile_text(found, model, layers, top),
        csv=lambda: profile_view.profile_csv(found),
        trace=lambda: profile_view.profile_trace(found),
        html=lambda: profile_view.profile_page(model, found),
    )

"""A profile in a terminal, in a notebook, as a page and as a trace."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, replace
from fnmatch import fnmatchcase
from itertools import accumulate

from irkit.diagnosis.profile.timings import LayerProfile, Profile
from irkit.ir.model import Model
from irkit.reporting.charts import Axis, Chart, Point, Series
from irkit.reporting.diagram import Diagram, Mark
from irkit.reporting.html import notebook_html, page_html
from irkit.reporting.sheet import Advice, Sheet, titled
from irkit.reporting.tables import Column, Row, Table, count, duration, figure
from irkit.reporting.terminal import sheet_text
from irkit.text import counted, percent, quantity

_SLOWEST_SHOWN = 20


def _size(amount: float) -> str:
    return quantity(amount, "B")


_COLUMNS = (
    Column("name", "Layer"),
    Column("type", "Type"),
    Column("kernel", "Kernel"),
    Column("seconds", "Time", duration),
    Column("share", "Share", percent),
    Column("flops", "FLOPs", quantity),
    Column("bytes_read", "Read", _size),
    Column("bytes_written", "Written", _size),
    Column("intensity", "FLOP/B", figure),
    Column("gflops", "GFLOP/s", figure),
    Column("bound", "Bound"),
    Column("precision", "Precision"),
    Column("fusion", "Fusion"),
)
_CSV_COLUMNS = (
    *_COLUMNS[:-2],
    *(Column(key, key) for key in ("bytes", "fused", "fused_flops", "fused_into", "precision")),
)
_TYPE_COLUMNS = (
    Column("type", "Type"),
    Column("layers", "Layers", count),
    Column("seconds", "Time", duration),
    Column("share", "Share", percent),
    Column("flops", "FLOPs", quantity),
    Column("bytes", "Bytes", _size),
)


def chosen_layers(profile: Profile, sort: str, pattern: str | None) -> list[LayerProfile]:
    """`sort` is a field or "order". Numbers sort from the largest. `pattern` is a part or a glob, of any case."""

    def matches(layer: LayerProfile) -> bool:
        wanted = (pattern or "").lower()
        texts = (layer.name.lower(), layer.type.lower(), layer.kernel.lower())
        return any(wanted in text or fnmatchcase(text, wanted) for text in texts)

    layers = list(filter(matches, profile.layers))
    if sort in ("name", "type"):
        return sorted(layers, key=lambda layer: getattr(layer, sort))
    return layers if sort == "order" else sorted(layers, key=lambda layer: -(getattr(layer, sort) or 0))


def profile_text(
    profile: Profile,
    model: Model | None = None,
    layers: Sequence[LayerProfile] | None = None,
    most: int = _SLOWEST_SHOWN,
) -> str:
    """Lists the first `most` of `layers`, which by default are the slowest. 0 lists all."""
    layers = chosen_layers(profile, "seconds", None) if layers is None else layers
    shown = layers[: most or None]
    sheet = _sheet(profile, model, Table(f"Layers ({len(shown)} of {len(profile.layers)})", _COLUMNS, _rows(shown)))
    return sheet_text(sheet if shown else replace(sheet, advice=[*sheet.advice, Advice("No layer matches.")]))


def profile_cell(profile: Profile) -> str:
    slowest = Table("Layers, the slowest first", _COLUMNS, _rows(chosen_layers(profile, "seconds", None)))
    return notebook_html(_sheet(profile, None, slowest))


def profile_csv(profile: Profile) -> str:
    return "".join(Table("Layers", _CSV_COLUMNS, _rows(profile.layers)).csv_lines())


def profile_page(model: Model, profile: Profile) -> str:
    layers = Table("Layers", _COLUMNS, _rows(profile.layers), layer_key="name")
    sheet, slowest = _sheet(profile, model, layers), _slowest(profile)
    marks = {
        layer.name: Mark(heat=layer.seconds / slowest.seconds, badge=duration(layer.seconds))
        if slowest and layer.seconds
        else Mark(badge="fused" if layer.fused_into else "")
        for layer in profile.layers
    }
    diagram = Diagram(model, marks, {"heat": "Time"}, focus=sheet.focus)
    return page_html(sheet, diagram, [_roofline(profile)])


def profile_trace(profile: Profile) -> str:
    """Chrome's trace format, which Perfetto opens: each layer's typical time, laid end to end."""
    ran = [layer for layer in profile.layers if layer.seconds]
    starts = accumulate((layer.seconds * 1e6 for layer in ran), initial=0.0)
    events = [
        {
            "name": layer.name,
            "cat": layer.type,
            "ph": "X",
            "ts": start,
            "dur": layer.seconds * 1e6,
            "pid": 1,
            "tid": 1,
            "args": asdict(layer),
        }
        for layer, start in zip(ran, starts, strict=False)
    ]
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}, allow_nan=False)


def _rows(layers: Sequence[LayerProfile]) -> list[Row]:
    bounds = {True: "memory", False: "compute", None: None}
    return [{**asdict(layer), "bound": bounds[layer.memory_bound], "fusion": _fusion(layer)} for layer in layers]


def _fusion(layer: LayerProfile) -> str | None:
    if layer.fused:
        return f"with {', '.join(layer.fused)}"
    return layer.fused_into and f"inside {layer.fused_into}"


def _sheet(profile: Profile, model: Model | None, layers: Table) -> Sheet:
    figures = [
        ("One run", duration(profile.run_seconds)),
        ("Sum of layers", duration(profile.seconds)),
        ("FLOPs", quantity(profile.flops)),
        ("Layers", f"{len(profile.layers):,}, fused to {profile.layers_after_fusion:,}"),
        ("Peak memory", _size(profile.peak_memory)),
        ("This machine", f"{figure(profile.peak_gflops)} GFLOP/s, {quantity(profile.bandwidth, 'B/s')}"),
    ]
    rate = profile.flops / profile.run_seconds / 1e9
    waiting = sum(layer.share for layer in profile.layers if layer.memory_bound)
    verdict = (
        f"The run reaches {figure(rate)} GFLOP/s, {percent(rate / profile.peak_gflops)} of this machine's peak. "
        f"Memory-bound layers take {percent(waiting)} of the time."
    )
    types = Table("Totals by type", _TYPE_COLUMNS, [asdict(total) for total in profile.types])
    title = f"profile in {profile.precision.upper()} on {counted(profile.threads, 'thread')}"
    notes = [Advice(f"Note: {note}") for note in profile.notes]
    focus = slowest.name if (slowest := _slowest(profile)) else None
    return Sheet(titled(title, model), verdict, "plain", figures, [layers, types], notes, focus=focus)


def _slowest(profile: Profile) -> LayerProfile | None:
    return max(profile.layers, key=lambda layer: layer.seconds, default=None)


def _roofline(profile: Profile) -> Chart:
    def points(memory_bound: bool) -> list[Point]:
        return [
            Point(layer.intensity, layer.gflops, layer.name, layer.share)
            for layer in profile.layers
            if layer.intensity and layer.gflops and layer.memory_bound is memory_bound
        ]

    slope = profile.bandwidth / 1e9
    ridge = profile.peak_gflops / slope
    places = [
        math.log10(point.x) for point in (*points(True), *points(False), Point(ridge / 2, 0), Point(ridge * 2, 0))
    ]
    left, right = 10.0 ** math.floor(min(places)), 0.85 * 10.0 ** math.ceil(max(places) + 0.1)
    roof = [Point(left, left * slope), Point(ridge, profile.peak_gflops), Point(right, profile.peak_gflops)]
    series = [
        Series("This machine's limit", "guide", roof),
        Series("Compute-bound", "dots", points(False)),
        Series("Memory-bound", "warm-dots", points(True)),
    ]
    caption = (
        "A larger dot takes more of the time. A layer can pass the limit: Winograd does fewer FLOPs than the "
        "definition counts, and data in cache moves faster than memory. Click a dot to see its layer."
    )
    return Chart("Roofline", caption, Axis("FLOPs for each byte"), Axis("GFLOP/s"), series)

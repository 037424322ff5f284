"""A model in a notebook, and its share of every page."""

from collections import Counter
from dataclasses import replace

from irkit.analysis.cost import flops_text, has_open_size, layer_flops, parameter_count
from irkit.ir.model import Model, Tensor
from irkit.reporting.html import notebook_html
from irkit.reporting.sheet import Sheet
from irkit.reporting.tables import Column, Table, count
from irkit.reporting.terminal import sheet_text
from irkit.text import quantity, shape_text

_LAYER_COLUMNS = (
    Column("name", "Layer"),
    Column("type", "Type"),
    Column("shapes", "Output shapes"),
    Column("flops", "FLOPs", quantity),
)


def model_text(model: Model) -> str:
    return sheet_text(_sheet(model))


def model_cell(model: Model) -> str:
    return notebook_html(_sheet(model))


def with_model(sheet: Sheet, model: Model) -> Sheet:
    """A page adds the model's figures and its table of layers, to look things up in."""
    return replace(sheet, figures=[*sheet.figures, *_figures(model)], tables=[*sheet.tables, _layer_table(model)])


def _figures(model: Model) -> list[tuple[str, str]]:
    return [
        ("IR version", str(model.ir_version)),
        ("Layers", count(len(model.layers))),
        ("Parameters", quantity(parameter_count(model))),
        ("FLOPs", flops_text(model)),
    ]


def _layer_table(model: Model) -> Table:
    rows = [
        {
            "name": layer.name,
            "type": layer.type,
            "shapes": [shape_text(port.shape) for port in layer.outputs],
            "flops": None if has_open_size(layer) else layer_flops(model, layer),
        }
        for layer in model.layers
        if not (layer.is_constant or layer.is_result)
    ]
    return Table("Layers", _LAYER_COLUMNS, rows, layer_key="name")


def _sheet(model: Model) -> Sheet:
    def described(role: str, port: Tensor) -> tuple[str, str]:
        return role, f"{port.name} {port.shape_text} {port.dtype}"

    ports = [
        *(described("Input", port) for port in model.inputs),
        *(described("Output", each) for each in model.outputs),
    ]
    types = Counter(layer.type for layer in model.layers).most_common()
    rows = [{"type": kind, "layers": layers} for kind, layers in types]
    table = Table("Layer types", (Column("type", "Type"), Column("layers", "Layers", count)), rows)
    return Sheet(f"Model {model.name}", figures=[*ports, *_figures(model)], tables=[table])

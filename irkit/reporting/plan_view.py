"""What a plan says of itself."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from irkit.analysis.cost import share_of_flops
from irkit.checker.device import release_title
from irkit.fitting.parts import Change, PlanContents
from irkit.ir.model import Model, Tensor
from irkit.reporting.sheet import Advice, Sheet, titled
from irkit.reporting.tables import Column, Table, count
from irkit.reporting.terminal import conclusion_text
from irkit.text import counted

_NAMED_LAYERS, _NAMED_TENSORS = 2, 4
_PART_COLUMNS = (
    Column("number", "Part", count),
    Column("device", "Runs on"),
    Column("layers", "Layers", count),
    Column("inputs", "Inputs"),
    Column("outputs", "Outputs"),
)
_CHANGE_COLUMNS = (
    Column("layer", "Layer"),
    Column("type", "Type"),
    Column("action", "Change"),
    Column("detail", "Detail"),
)


def plan_sheet(plan: PlanContents, model: Model | None = None) -> Sheet:
    """The advice sums up the tables, so a terminal needs only that."""
    changes = sorted(plan.changes, key=lambda change: (change.action != "host", not change.refused))
    return Sheet(
        titled(f"fitted to {_target(plan)}", model),
        f"{headline(plan)}.",
        "good",
        tables=[_part_table(plan), Table("Changes", _CHANGE_COLUMNS, list(map(asdict, changes)), layer_key="layer")],
        advice=[*_parts(plan), *_changes(changes), *map(Advice, plan.notes)],
        focus=changes[0].layer if changes else None,
    )


def plan_text(plan: PlanContents) -> str:
    return conclusion_text(plan_sheet(plan))


def headline(plan: PlanContents) -> str:
    share = share_of_flops(plan.device_share, plan._input_model)
    return f"{counted(len(plan.parts), 'part')} for {_target(plan)}, {share} on the device"


def _target(plan: PlanContents) -> str:
    return f"{plan.device.upper()} on {release_title(plan.release)}"


def _parts(plan: PlanContents) -> Iterator[Advice]:
    """A page draws a line where each but the last ends."""
    for number, part in enumerate(plan.parts, 1):
        inputs, outputs = (_first(_described(each), _NAMED_TENSORS) for each in (part.model.inputs, part.model.outputs))
        yield Advice(
            f"Part {number} on {part.place}: {inputs} -> {outputs}",
            label=f"Part {number}" if number < len(plan.parts) else "",
            outputs=[each.name for each in part.model.outputs],
        )


def _changes(changes: Sequence[Change]) -> Iterator[Advice]:
    groups: dict[tuple[str, str], list[str]] = {}
    for change in changes:
        groups.setdefault((change.action, change.detail), []).append(f"{change.layer!r} ({change.type})")
    for (action, detail), layers in groups.items():
        yield Advice(f"{'On the host' if action == 'host' else 'Rewritten'}: {_first(layers, _NAMED_LAYERS)}. {detail}")


def _part_table(plan: PlanContents) -> Table:
    rows = [
        {
            "number": number,
            "device": part.place,
            "layers": len(part.model.layers),
            "inputs": _described(part.model.inputs),
            "outputs": _described(part.model.outputs),
        }
        for number, part in enumerate(plan.parts, 1)
    ]
    return Table("Parts", _PART_COLUMNS, rows)


def _described(tensors: Sequence[Tensor]) -> list[str]:
    return [f"{each.name} {each.shape_text}" for each in tensors]


def _first(items: Sequence[str], most: int) -> str:
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return (", ".join(items[:most]) or "nothing") + more

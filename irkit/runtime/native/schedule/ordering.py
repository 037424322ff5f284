"""Puts operations in running order, and drops the copies that a better place for their source makes needless."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from irkit.kernels.records import ARENA_SLOT
from irkit.runtime.native.tile_ops.base import Operation
from irkit.runtime.native.views import Buffer, View


def running_order(operations: Sequence[Operation], outputs: Sequence[View]) -> list[Operation]:
    """Depth first, so that an operation follows the maker of its first input. What no output needs is left out."""
    writers: defaultdict[Buffer, list[Operation]] = defaultdict(list)
    for operation in operations:
        for view in operation.outputs:
            writers[view.buffer].append(operation)
    ordered: dict[Operation, None] = {}
    opened: set[Buffer] = set()
    pending: list[Buffer | tuple[Operation, bool]] = [view.buffer for view in reversed(outputs)]
    while pending:
        match pending.pop():
            case Buffer() as buffer if buffer not in opened:
                opened.add(buffer)
                pending += [(writer, False) for writer in reversed(writers[buffer])]
            case (operation, False) if operation not in ordered:
                pending += [(operation, True), *(view.buffer for view in operation.inputs)]
            case (operation, True):
                ordered[operation] = None
    return list(ordered)


def views_by_buffer(operations: Iterable[Operation]) -> dict[Buffer, set[View]]:
    found = defaultdict(set)
    for operation in operations:
        for view in (*operation.inputs, *operation.outputs):
            found[view.buffer].add(view)
    return found


def without_copies(operations: Sequence[Operation]) -> list[Operation]:
    """A tensor that is copied whole, into a Concat or a result, is made there in the first place.

    That is legal if every view of it can follow. Later copies are tried first, so a target has its own final place
    by the time that anything moves into it, and no view moves twice.
    """
    views, kept = views_by_buffer(operations), []
    moved: dict[View, View] = {}
    for operation in reversed(operations):
        if operation.is_copy and (source := operation.inputs[0]) not in moved:
            target = moved.get(operation.outputs[0], operation.outputs[0])
            if followed := _moved(views[source.buffer], source, target):
                moved.update(followed)
                continue
        kept.append(operation)
    for operation in kept:
        operation.inputs = [moved.get(view, view) for view in operation.inputs]
        operation.outputs = [moved.get(view, view) for view in operation.outputs]
    return kept[::-1]


def _moved(views: Iterable[View], source: View, target: View) -> dict[View, View] | None:
    """Where each view of the source's buffer lies once the source lies in the target."""
    if source.buffer.slot != ARENA_SLOT or not source.size or not source.fills_buffer:
        return None
    runs: list[tuple[int, int]] = []  # the source's axes from the innermost on: size, and stride in the target
    for axis in reversed(source.order):
        size, stride = source.shape[axis], target.strides[axis]
        if runs and stride == runs[-1][0] * runs[-1][1]:
            runs[-1] = runs[-1][0] * size, runs[-1][1]
        elif size > 1:
            runs.append((size, stride))
    if runs and runs[0][1] != 1:
        return None  # kernels were chosen for the innermost axis
    moved = {view: new for view in views if (new := _followed(view, runs, target))}
    return moved if moved.keys() == views else None


def _followed(view: View, runs: Sequence[tuple[int, int]], target: View) -> View | None:
    """None if a step along one of the view's axes can carry from one run into the next: no stride could say that."""

    def digits(number: int) -> list[int]:
        found = []
        for size, _ in runs:
            number, digit = divmod(number, size)
            found.append(digit)
        return found

    def distance(steps: Sequence[int]) -> int:
        return sum(step * stride for step, (_, stride) in zip(steps, runs, strict=True))

    start = digits(view.offset)
    axes = [[digit if stride > 0 else -digit for digit in digits(abs(stride))] for stride in view.strides]
    for run, (size, _) in enumerate(runs):
        reaches = [(length - 1) * steps[run] for length, steps in zip(view.shape, axes, strict=True)]
        if (
            sum(min(each, 0) for each in reaches) < -start[run]
            or start[run] + sum(max(each, 0) for each in reaches) >= size
        ):
            return None
    return target.alias(view.shape, [distance(steps) for steps in axes], distance(start))

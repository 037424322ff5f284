"""Moves values between layouts."""

from irkit.kernels.records import Copy, Interleave, Transpose
from irkit.kernels.source.llvm import LANES, Vector, load, place, repeat, spaced, step, store, tilewise


def copy(call: Copy) -> None:
    run, x_step, y_step = call.run, step(call.x, 3), step(call.y, 3)
    in_vectors = run >= LANES and y_step == 1
    last = run - LANES  # the last vector overlaps the one before, so nothing beyond the run is touched
    for a in range(call.outer):
        for b in range(call.middle):
            for c in range(call.inner):
                x, y, i = call.x + place(call.x, a, b, c), call.y + place(call.y, a, b, c), 0
                if in_vectors and x_step == 1:
                    while i < last:
                        store(y, i, load(x, i))
                        i += LANES
                    store(y, last, load(x, last))
                elif in_vectors and x_step == 0:
                    value = repeat(x[0], 1)
                    while i < last:
                        store(y, i, value)
                        i += LANES
                    store(y, last, value)
                else:
                    while i < run:
                        y[i * y_step] = x[i * x_step]
                        i += 1


def _zip(first: Vector, second: Vector) -> list[Vector]:
    lanes = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
    return [first.shuffled(second, lanes[:LANES]), first.shuffled(second, lanes[LANES:])]


@tilewise(1, 2)
def _zipped(rows: list[Vector]) -> list[Vector]:
    return _zip(*rows)


@tilewise(LANES)
def transposed(rows: list[Vector]) -> list[Vector]:
    """Swaps the off-diagonal blocks of each size in turn."""
    for size in (1 << bit for bit in range(LANES.bit_length() - 1)):
        upper = [LANES + lane - size if lane & size else lane for lane in range(LANES)]
        lower = [LANES + lane if lane & size else lane + size for lane in range(LANES)]
        rows = [rows[i & ~size].shuffled(rows[i | size], lower if i & size else upper) for i in range(LANES)]
    return rows


def transpose(call: Transpose) -> None:
    for a in range(call.outer):
        for b in range(call.middle):
            for c in range(0, call.inner, LANES):
                x, y = call.x + place(call.x, a, b, c), call.y + place(call.y, a, b, c)
                y_places = spaced(LANES, step(call.y, 2), call.inner - c)
                for i in range(0, call.run, LANES):
                    block = load(x + i * step(call.x, 3), spaced(LANES, step(call.x, 3), call.run - i))
                    store(y + i, y_places, transposed(block), call.run - i)


def interleave(call: Interleave) -> None:
    places, last = spaced(2, step(call.x, 3)), call.inner - LANES
    for a in range(call.outer):
        for b in range(call.middle):
            x, y, i = call.x + place(call.x, a, b), call.y + place(call.y, a, b), 0
            if last >= 0:
                while i < last:
                    store(y, 2 * i, _zipped(load(x + i, places)))
                    i += LANES
                store(y, 2 * last, _zipped(load(x + last, places)))
            else:
                while i < call.inner:
                    y[2 * i], y[2 * i + 1] = x[i], x[i + places[1]]
                    i += 1

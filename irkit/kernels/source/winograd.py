"""The two transforms around Winograd's products, which `Convolve` does as one group for each point."""

from collections.abc import Callable, Sequence

from irkit.kernels.records import WinogradIn, WinogradOut
from irkit.kernels.source.building import inline
from irkit.kernels.source.finishing import finish
from irkit.kernels.source.llvm import (
    LANES,
    Vector,
    crossed,
    load,
    local_integers,
    place,
    spaced,
    step,
    store,
    take,
    tilewise,
)
from irkit.kernels.winograd_points import PAIRS


def _to_points(d: Sequence[Vector]) -> list[Vector]:
    """For each point, the values weighted by the polynomial that is zero at every other finite point."""
    if len(d) == 4:
        return [d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1]]
    a, b = PAIRS[6]
    made = [d[0].fma(a * a * b * b, d[2].fma(-(a * a + b * b), d[4]))]
    for point, other in ((a, b), (b, a)):
        even, odd = d[2].fma(-other * other, d[4]), d[1].fma(-other * other, d[3])
        made += [odd.fma(point, even), odd.fma(-point, even)]
    return [*made, d[1].fma(a * a * b * b, d[3].fma(-(a * a + b * b), d[5]))]


def _from_points(m: Sequence[Vector], outputs: int) -> list[Vector]:
    """Output i is the sum of each point's product times the point to the power i."""
    sums = [m[i] + m[i + 1] for i in range(1, len(m) - 1, 2)]
    differences = [m[i] - m[i + 1] for i in range(1, len(m) - 1, 2)]
    made = []
    for power in range(outputs):
        total = m[0] if power == 0 else m[-1] if power == outputs - 1 else None
        for point, term in zip(PAIRS[len(m)], differences if power % 2 else sums, strict=True):
            total = term * point**power if total is None else term.fma(point**power, total)
        assert total is not None
        made.append(total)
    return made


def _both_ways(patch: list[Vector], side: int, transform: Callable[[Sequence[Vector]], list[Vector]]) -> list[Vector]:
    columns = [transform(patch[column::side]) for column in range(side)]
    return [value for row in zip(*columns, strict=True) for value in transform(row)]


@inline
def _corner(patch: int, outputs: int, dilation: int) -> int:
    """The first pixel of a patch. Under dilation, that many patches interleave."""
    return patch // dilation * dilation * (outputs - 1) + patch


def transform_input(variant: tuple[int, int]) -> Callable[[WinogradIn], None]:
    points, outputs = variant
    plane_count = points * points
    transform = tilewise(plane_count)(lambda patch: _both_ways(patch, points, _to_points))

    def kernel(call: WinogradIn) -> None:
        down, across = step(call.x, 1) * call.dilation, step(call.x, 2) * call.dilation
        planes = call.planes
        for image in range(call.outer):
            for row in range(call.middle):
                top = _corner(row, outputs, call.dilation)
                for column in range(call.inner):
                    x, channel = call.x + place(call.x, image, top, _corner(column, outputs, call.dilation)), 0
                    while channel < call.channels:
                        patch = load(x + channel, crossed(spaced(points, down), spaced(points, across)))
                        store(planes + channel, spaced(plane_count, call.plane_step), transform(patch))
                        channel += LANES
                    planes = planes + call.patch_step

    return kernel


def transform_output(variant: tuple[int, int]) -> Callable[[WinogradOut], None]:
    points, outputs = variant
    plane_count, pixels = points * points, outputs * outputs
    transform = tilewise(pixels)(lambda patch: _both_ways(patch, points, lambda line: _from_points(line, outputs)))

    def kernel(call: WinogradOut) -> None:
        y_places, residual_places = local_integers(call, pixels), local_integers(call, pixels)
        planes, dilation = call.planes, call.dilation
        for image in range(call.outer):
            for row in range(call.middle):
                top = _corner(row, outputs, dilation)
                for column in range(call.inner):
                    left = _corner(column, outputs, dilation)
                    if top < call.height and left < call.width:
                        # A pixel beyond the edge takes the first one's place, where the first one wins.
                        for i in range(outputs):
                            for j in range(outputs):
                                y, x = top + i * dilation, left + j * dilation
                                if y >= call.height or x >= call.width:
                                    y, x = top, left
                                y_places[i * outputs + j] = place(call.y, image, y, x)
                                residual_places[i * outputs + j] = place(call.residual, image, y, x)
                        channel = 0
                        while channel < call.channels:
                            sums = transform(load(planes + channel, spaced(plane_count, call.plane_step)))
                            sums = sums + load(call.bias, channel)
                            sums = finish(call, sums, channel, call.residual + channel, residual_places, pixels, 1)
                            store(call.y + channel, take(y_places, pixels), sums, call.channels - channel)
                            channel += LANES
                    planes = planes + call.patch_step

    return kernel

"""The two transforms around Winograd's products, which `Convolve` does as one group for each point."""

from collections.abc import Callable, Sequence
from typing import Any

from irkit.kernels.records import WinogradIn, WinogradOut
from irkit.kernels.source.building import inline
from irkit.kernels.source.finishing import finish, finish_floats_or_words, store_floats, store_floats_or_words
from irkit.kernels.source.integers import Wrapping, as_real
from irkit.kernels.source.llvm import (
    LANES,
    Vector,
    lanewise,
    load,
    local_floats,
    local_integers,
    opaque,
    place,
    spaced,
    step,
    store,
    tilewise,
)
from irkit.kernels.winograd_points import GAINS, LATE_GAINS, PAIRS, WHOLE_PAIRS


def _to_points(d: Sequence[Vector], pairs: Sequence[float]) -> list[Vector]:
    """For each point, the values weighted by the polynomial that is zero at every other finite point."""
    if len(d) == 4:
        return [d[2] - d[0], d[2] + d[1], d[2] - d[1], d[3] - d[1]]
    a, b = pairs
    made = [d[0].fma(a * a * b * b, d[2].fma(-(a * a + b * b), d[4]))]
    for point, other in ((a, b), (b, a)):
        even, odd = d[2].fma(-other * other, d[4]), d[1].fma(-other * other, d[3])
        made += [odd.fma(point, even), odd.fma(-point, even)]
    return [*made, d[1].fma(a * a * b * b, d[3].fma(-(a * a + b * b), d[5]))]


def _from_points(m: Sequence[Vector], outputs: int, pairs: Sequence[float]) -> list[Vector]:
    """Output i is the sum of each point's product times the point to the power i."""
    sums = [m[i] + m[i + 1] for i in range(1, len(m) - 1, 2)]
    differences = [m[i] - m[i + 1] for i in range(1, len(m) - 1, 2)]
    made = []
    for power in range(outputs):
        total = m[0] if power == 0 else m[-1] if power == outputs - 1 else None
        for point, term in zip(pairs, differences if power % 2 else sums, strict=True):
            total = term * point**power if total is None else term.fma(point**power, total)
        assert total is not None
        made.append(total)
    return made


def _to_whole_points(d: Sequence[Vector]) -> list[Vector]:
    return _to_points([Wrapping(each, 16) for each in d], WHOLE_PAIRS[len(d)])


def _from_whole_points(m: Sequence[Vector], outputs: int) -> list[Vector]:
    *finite, last = (Wrapping(each, 32) for each in m)
    return _from_points([*finite, last * LATE_GAINS[len(m)]], outputs, WHOLE_PAIRS[len(m)])


def _whole_sums(points: int) -> Any:
    """The sums may have wrapped around. Still the gain's odd part has an exact inverse, and the rest is a shift."""
    gain = GAINS[points] ** 2
    even = gain & -gain
    inverse = pow(gain // even, -1, 2**32)
    return lanewise(lambda sums, scale, bias: as_real(Wrapping(sums, 32) * inverse, scale * (1 / even), bias))


@inline
def _corner(patch: int, outputs: int, dilation: int) -> int:
    """The first pixel of a patch. Under dilation, that many patches interleave."""
    return patch // dilation * dilation * (outputs - 1) + patch


def transform_input(variant: tuple[int, int, bool]) -> Callable[[WinogradIn], None]:
    points, outputs, is_whole = variant
    to_points = tilewise(points)(lambda line: _to_whole_points(line) if is_whole else _to_points(line, PAIRS[points]))
    patch_size = points * points * LANES

    def kernel(call: WinogradIn) -> None:
        down, across = spaced(points, step(call.x, 1) * call.dilation), step(call.x, 2) * call.dilation
        planes, halfway = call.planes, local_floats(call, patch_size)
        for image in range(call.outer):
            for row in range(call.middle):
                top = _corner(row, outputs, call.dilation)
                for column in range(call.inner):
                    x, channel = call.x + place(call.x, image, top, _corner(column, outputs, call.dilation)), 0
                    while channel < call.channels:
                        source, target = x + channel, planes + channel
                        for j in range(points):
                            store(halfway + j * LANES, spaced(points, points * LANES), to_points(load(source, down)))
                            source = opaque(source + across)
                        for i in range(points):
                            line = load(opaque(halfway) + i * points * LANES, spaced(points, LANES))
                            store(target, spaced(points, call.plane_step), to_points(line))
                            target = opaque(target + points * call.plane_step)
                        channel = opaque(channel + LANES)
                    planes = planes + call.patch_step

    return kernel


def transform_output(variant: tuple[int, int, bool]) -> Callable[[WinogradOut], None]:
    points, outputs, is_whole = variant
    from_points = tilewise(outputs)(
        lambda line: _from_whole_points(line, outputs) if is_whole else _from_points(line, outputs, PAIRS[points])
    )
    with_bias = _whole_sums(points) if is_whole else lanewise(lambda sums, _, bias: sums + bias)
    finish_sums = finish_floats_or_words if is_whole else finish
    store_results = store_floats_or_words if is_whole else store_floats
    patch_size = outputs * points * LANES

    def kernel(call: WinogradOut) -> None:
        halfway, residual_places = local_floats(call, patch_size), local_integers(call, outputs)
        planes, dilation, bias = call.planes, call.dilation, call.bias
        down = spaced(points, points * call.plane_step)
        for image in range(call.outer):
            for row in range(call.middle):
                top = _corner(row, outputs, dilation)
                rows = min((call.height - top + dilation - 1) // dilation, outputs)
                for column in range(call.inner):
                    left = _corner(column, outputs, dilation)
                    columns = (call.width - left + dilation - 1) // dilation
                    y_places = spaced(outputs, step(call.y, 2) * dilation, columns)
                    for j in range(outputs):
                        residual_places[j] = min(j, columns - 1) * step(call.residual, 2) * dilation
                    y_corner = call.y + place(call.y, image, top, left)
                    residual_corner, channel = call.residual + place(call.residual, image, top, left), 0
                    while channel < call.channels and columns > 0:
                        source = planes + channel
                        for j in range(points):
                            store(halfway + j * LANES, spaced(outputs, points * LANES), from_points(load(source, down)))
                            source = opaque(source + call.plane_step)
                        y, i = y_corner + (channel >> call.narrowing), 0
                        residual = residual_corner + (channel >> call.residual_narrowing)
                        while i < rows:
                            sums = from_points(load(halfway + i * points * LANES, spaced(points, LANES)))
                            sums = with_bias(sums, load(call.scale, channel), load(bias, channel))
                            sums = finish_sums(call, sums, channel, residual, residual_places, outputs, 1)
                            store_results(call, y, y_places, sums, call.channels - channel)
                            y, residual = (
                                opaque(y + step(call.y, 1) * dilation),
                                residual + step(call.residual, 1) * dilation,
                            )
                            i = opaque(i + 1)
                        channel = opaque(channel + LANES)
                    planes = planes + call.patch_step

    return kernel

"""The loops over boxes that NumPy does slowly."""

from irkit.kernels.records import SLACK, BinMeans, Suppress
from irkit.kernels.source.functions import absolute, at_least, at_most, first_lanes, lane_sum, where_greater
from irkit.kernels.source.llvm import LANES, first_lane, load, opaque, repeat


def suppress(call: Suppress) -> None:
    """Each box, best first, meets the boxes kept so far, a vector of them at a time."""
    pitch = call.limit + SLACK
    lefts, tops, rights = call.notes, call.notes + pitch, call.notes + 2 * pitch
    bottoms, areas, groups = call.notes + 3 * pitch, call.notes + 4 * pitch, call.notes + 5 * pitch
    kept = index = 0
    while index < call.count and kept < call.limit:
        box = call.boxes + 4 * index
        area = (box[2] - box[0] + call.border) * (box[3] - box[1] + call.border)
        clashes = repeat(0, 1)
        for at in range(0, kept, LANES):
            width = at_most(load(rights, at), box[2]) - at_least(load(lefts, at), box[0])
            height = at_most(load(bottoms, at), box[3]) - at_least(load(tops, at), box[1])
            shared = (width + call.border) * (height + call.border)
            covers = where_greater(shared / (load(areas, at) + area - shared), call.threshold, 1, 0)
            covers = where_greater(0, at_most(width, height), 0, covers)
            covers = where_greater(absolute(load(groups, at) - call.groups[index]), 0, 0, covers)
            clashes = clashes + first_lanes(covers, kept - at, 0)
        if first_lane(lane_sum(clashes)) == 0:
            lefts[kept], tops[kept], rights[kept], bottoms[kept] = box[0], box[1], box[2], box[3]
            areas[kept], groups[kept] = area, call.groups[index]
            kept += 1
            call.kept[kept] = index
        index += 1
    call.kept[0] = kept


def bin_means(call: BinMeans) -> None:
    grid, channels = call.grid, call.channels
    for region in range(call.count):
        starts, ends = call.starts + 2 * grid * region, call.ends + 2 * grid * region
        y, first_row = call.y + region * channels, call.first_rows[region]
        for down in range(grid):
            top, bottom = first_row + starts[2 * down + 1], first_row + ends[2 * down + 1]
            for across in range(grid):
                left, right = starts[2 * across], ends[2 * across]
                share = 1 / max((bottom - top) * (right - left), 1)
                for channel in range(down * grid + across, channels, grid * grid):
                    total = 0.0
                    for row in range(top, bottom):
                        at, end = (row * call.width + left) * channels, (row * call.width + right) * channels
                        while at < end:
                            total, at = total + call.x[at + channel], opaque(at + channels)
                    y[channel] = total * share

"""Non-maximum suppression."""

from irkit.kernels.records import SLACK, Suppress
from irkit.kernels.source.functions import at_least, at_most, first_lanes, lane_sum, where_greater
from irkit.kernels.source.llvm import LANES, first_lane, load, repeat


def suppress(call: Suppress) -> None:
    """Each box, best first, meets the boxes kept so far, a vector of them at a time."""
    pitch = call.count + SLACK
    lefts, tops, rights = call.corners, call.corners + pitch, call.corners + 2 * pitch
    bottoms, areas = call.corners + 3 * pitch, call.corners + 4 * pitch
    kept = index = 0
    while index < call.count and kept < call.limit:
        box = call.boxes + 4 * index
        area = (box[2] - box[0] + call.margin) * (box[3] - box[1] + call.margin)
        clashes = repeat(0, 1)
        for at in range(0, kept, LANES):
            width = at_most(load(rights, at), box[2]) - at_least(load(lefts, at), box[0]) + call.margin
            height = at_most(load(bottoms, at), box[3]) - at_least(load(tops, at), box[1]) + call.margin
            shared = at_least(width, 0) * at_least(height, 0)
            overlap = where_greater(shared, 0, shared / (load(areas, at) + area - shared), 0)
            clashes = clashes + first_lanes(where_greater(overlap, call.threshold, 1, 0), kept - at, 0)
        if first_lane(lane_sum(clashes)) == 0:
            lefts[kept], tops[kept], rights[kept], bottoms[kept], areas[kept] = box[0], box[1], box[2], box[3], area
            kept += 1
            call.kept[kept] = index
        index += 1
    call.kept[0] = kept

"""Rows in groups, and histograms."""

import numpy as np

from tests.ops.drawing import Case, draws


@draws("SegmentMax-16")
def segment_max(draw):
    x = draw.data(draw.shape(1, 3), draw.one_of(np.float32, np.int32, np.int8))
    segments, count = np.sort(draw.whole(len(x), 0, 5)), draw.maybe(draw.setting(draw.integer(1, 8)))
    return Case(x, draw.weights(segments), count, fill_mode=draw.one_of("zero", "lowest"))


@draws("SparseFillEmptyRows-16")
def fill_empty_rows(draw):
    rows, columns = draw.integers(2, 1, 6)
    places = np.stack(np.divmod(draw.rng.permutation(rows * columns)[: draw.integer(1, rows)], columns), 1)
    values = draw.data(len(places) + 1, draw.one_of(np.float32, np.int32))
    return Case(values[1:], draw.setting([rows, columns]), places, np.array(values[0]))


@draws("Histc-17")
def histc(draw):
    x = draw.data(draw.shape(), draw.number_type())
    low, high = draw.one_of((0.0, 0.0), (2.0, 2.0), (-2.0, 2.0), (-6.0, 9.0))
    return Case(x, bins=draw.integer(1, 12), min=low, max=high, preserve_input_type=draw.flag())

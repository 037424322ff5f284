import random
from itertools import combinations

import pytest

from irkit.reporting.layout import BOX_WIDTH, ROW_PITCH, lay_out


def one_output_each(sources):
    readers = [[[]] for _ in sources]
    for index, each in enumerate(sources):
        for source in each:
            readers[source][0].append(index)
    return readers


def random_graph(seed, size):
    chance = random.Random(seed)
    later = [range(index + 1, size) for index in range(size)]
    return [
        [chance.sample(each, min(len(each), chance.randint(0, 2))) for _ in range(chance.randint(1, 3))]
        for each in later
    ]


@pytest.mark.parametrize("seed", range(10))
def test_wires_run_down_between_boxes_that_do_not_overlap(seed):
    readers = random_graph(seed, 60)
    layout = lay_out(readers)
    pairs = combinations(layout.boxes, 2)
    assert all(abs(one.x - other.x) > (one.width + other.width) / 2 for one, other in pairs if one.y == other.y)
    for box, wires, ports in zip(layout.boxes, layout.wires, readers, strict=True):
        assert [[reader for reader, _ in wire.ends] for wire in wires] == ports
        for wire in wires:
            assert abs(wire.start - box.x) < box.width / 2
            for reader, x in wire.ends:
                assert box.y < layout.boxes[reader].y <= box.y + ROW_PITCH * (len(wire.lane) + 1)
                assert abs(x - layout.boxes[reader].x) < BOX_WIDTH / 2
            for row, x in enumerate(wire.lane, 1):
                passed = [each for each in layout.boxes if each.y == box.y + row * ROW_PITCH]
                assert all(abs(x - each.x) > each.width / 2 for each in passed)


def test_a_residual_trunk_is_straight_and_its_shortcuts_pass_beside_it():
    sources = [[], *([index - 1, index - 3] if index % 3 == 0 else [index - 1] for index in range(1, 31))]
    layout = lay_out(one_output_each(sources))
    trunk = [box.x for box in layout.boxes]
    assert max(trunk) - min(trunk) <= 2
    assert [abs(x - trunk[0]) > BOX_WIDTH / 2 for x in layout.wires[0][0].lane] == [True, True]


def test_the_wires_of_a_split_and_a_join_do_not_cross():
    layout = lay_out([[[3], [1], [2]], [[4]], [[4]], [[4]], []])
    starts = [wire.start for wire in layout.wires[0]]
    branches = [layout.boxes[index].x for index in (3, 1, 2)]
    arrows = [layout.wires[index][0].ends[0][1] for index in (3, 1, 2)]
    assert all(left < middle < right for left, middle, right in (starts, branches, arrows))


def test_heads_of_different_depths_end_side_by_side():
    boxes = lay_out(one_output_each([[], [0], [1], [2], [0], [3, 4]])).boxes
    assert boxes[3].y == boxes[4].y


def test_cycles_and_an_empty_graph_are_laid_out():
    assert lay_out([]).boxes == []
    wires = lay_out(one_output_each([[2], [0, 1], [1]])).wires
    assert [[reader for reader, _ in wire.ends] for (wire,) in wires] == [[1], [1, 2], [0]]


def test_many_long_wires_keep_the_drawing_small():
    size = 2000
    layout = lay_out(one_output_each([[], *([index - 1] for index in range(1, size)), range(size)]))
    assert all(len(wire.ends) == 2 for (wire,) in layout.wires[: size - 1])
    assert sum(len(wire.lane) for (wire,) in layout.wires) < 20 * size

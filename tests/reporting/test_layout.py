import random
from itertools import combinations

import pytest

from irkit.reporting.layout import BOX_WIDTH, lay_out


def random_graph(seed, size):
    chance = random.Random(seed)
    return [chance.sample(range(index), min(index, chance.randint(0, 3))) for index in range(size)]


@pytest.mark.parametrize("seed", range(10))
def test_edges_point_down_and_boxes_do_not_overlap(seed):
    sources = random_graph(seed, 60)
    centres = lay_out(sources).centres
    assert all(centres[source][1] < centres[index][1] for index, each in enumerate(sources) for source in each)
    assert all(abs(x - other_x) >= BOX_WIDTH for (x, y), (other_x, other_y) in combinations(centres, 2) if y == other_y)


def test_a_residual_trunk_is_straight_and_its_shortcuts_pass_beside_it():
    layout = lay_out([[], *([index - 1, index - 3] if index % 3 == 0 else [index - 1] for index in range(1, 31))])
    trunk = [x for x, _ in layout.centres]
    assert max(trunk) - min(trunk) <= 2
    starts = [int(piece.split()[0]) for piece in layout.wires[0].split("M")[1:]]
    assert max(abs(x - trunk[0]) for x in starts) > BOX_WIDTH / 2


def test_cycles_and_an_empty_graph_are_laid_out():
    assert lay_out([]).centres == []
    assert all(lay_out([[2], [0, 1], [1]]).wires)


def test_many_long_wires_keep_the_drawing_small():
    size = 2000
    layout = lay_out([[], *([index - 1] for index in range(1, size)), list(range(size))])
    assert all(wire.count("M") >= 2 for wire in layout.wires[: size - 1])
    assert sum(wire.count("M") for wire in layout.wires) < 20 * size

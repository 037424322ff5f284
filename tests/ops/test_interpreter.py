from irkit.ir.model import Ref
from irkit.ops.interpreter import Interpreter


def test_a_tensor_is_held_until_its_last_reader_unless_it_is_kept():
    x, square, cube, unread, total = map(Ref, range(5))
    wiring = {"square": ([x, x], [square]), "cube": ([square, x], [cube, unread]), "sum": ([cube, cube], [total])}
    values, held = {x: 3}, []

    def compute(node, operands):
        held.append(set(values))
        a, b = operands
        return [a + b] if node == "sum" else [a * b, None]

    assert Interpreter(wiring, kept=[square, total]).run(values, compute) == {square: 9, total: 54}
    assert held == [{x}, {x, square}, {square, cube}]

"""Groups the tensors that share an exponent unless a Multiply parts them, and finds the one that suits each group.

A residual stream is the largest kind: each of its sums ties two operands to a result.
"""

from collections.abc import Iterator

import networkx as nx

from irkit.ir.element_types import LARGEST_HALF
from irkit.ir.model import Ref
from irkit.mending.ranges import CEILING, DIVISOR_FLOOR, Window, exponent_above, exponent_below
from irkit.mending.rules import Rules


class Streams:
    def __init__(self, rules: Rules) -> None:
        self._rules, self._ranges = rules, rules.ranges
        self._ties: nx.Graph[Ref] = nx.Graph()
        self._ties.add_nodes_from(ref for ref in rules.ranges if ref.layer not in rules.flow.fixed)
        self._logits: set[Ref] = set()
        self._squared: set[Ref] = set()
        self._divisors: set[Ref] = set()
        """The tensors whose smallest values count as much as their largest: divisors, radicands and reciprocals."""
        self._pinned = set(rules.outputs) | set(self._follow_rules())
        """The tensors that are made or needed at their own size."""
        self.windows: dict[Ref, Window] = {}
        """The exponents at which a tensor is safe."""
        self.targets: dict[Ref, int] = {}
        """The mildest exponent at which its whole stream is."""
        self.masked: set[Ref] = set()
        """The streams of logits, whose negative values may overflow."""
        for stream in nx.connected_components(self._ties):
            self._settle(stream)

    def window_for_squares(self, ref: Ref) -> Window:
        return Window(most=exponent_below(self._ranges[ref].peak, CEILING**0.5))

    def _follow_rules(self) -> Iterator[Ref]:
        """Notes what each rule says of its tensors, and yields those that are pinned."""
        rules = self._rules
        for layer in rules.flow.layers:
            rule = rules.by_layer.get(layer)
            free = {slot for term in (*rule.terms, rule.cancels) for slot in term} if rule else ()
            yield from (ref for position, ref in rules.read_operands(layer) if position not in free)
            if rule is None or rule.normalises:
                yield from layer.refs
            if rule is None:
                continue
            self._logits.update(filter(None, (rules.data(layer, slot) for slot in rule.logits)))
            self._squared.update(filter(None, (rules.data(layer, slot) for slot in rule.squared)))
            made = [] if rule.normalises else [ref for ref in layer.refs if ref in self._ties]
            for term in rule.terms:
                data = [(ref, power) for slot, power in term.items() if (ref := rules.data(layer, slot))]
                data = [(ref, power) for ref, power in data if ref in self._ties]
                self._divisors.update(ref for ref, power in data if power < 1)
                if data and all(power < 0 for _, power in data):
                    self._divisors.update(made)
                if list(term.values()) == [1]:
                    self._ties.add_edges_from((ref, each) for ref, _ in data for each in made)

    def _settle(self, stream: set[Ref]) -> None:
        if stream & self._logits:
            self.masked |= stream
        pinned = [self._ranges[ref].peak for ref in stream & self._pinned if self._ranges[ref].fits_half]
        for ref in stream:
            self.windows[ref] = self._window(ref, pinned)
        squares = map(self.window_for_squares, stream & self._squared)
        target = Window.common([*(self.windows[ref] for ref in stream), *squares]).mildest
        self.targets.update(dict.fromkeys(stream, target))

    def _window(self, ref: Ref, pinned: list[float]) -> Window:
        """Little is gained by scaling a tensor while one of its size must stay as it is. `pinned` has their peaks."""
        measured = self._ranges[ref]
        peak, (least, most) = measured.peak, measured.window()
        if ref in self.masked:
            peak = measured.highest
            least, most = Window(most=exponent_below(peak, CEILING))
        if pinned and peak <= min(2 * max(pinned), LARGEST_HALF):
            most = max(most, 0)
        if pinned and peak >= min(pinned) / 2:
            least = min(least, 0)
        if ref in self._divisors:
            least = max(least, exponent_above(measured.smallest, DIVISOR_FLOOR))
        return Window(min(least, most), most)

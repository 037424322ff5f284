"""Chooses the power of two for every tensor, weight and attribute.

Layers are taken in running order. Each takes the cheapest exponents that its rule allows, where a cost says how much
a choice is to be avoided. Leaving everything as it is, with a Multiply before each operand that was scaled, is always
allowed, so there is always an answer.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from irkit.ir.element_types import LARGEST_HALF
from irkit.ir.model import Layer, Ref
from irkit.mending.ranges import Window, exponent_below
from irkit.mending.rules import Rules
from irkit.mending.streams import Streams
from irkit.ops.scaling import Scaling, Slot, Term

_MOST = 126
_EXPONENTS = np.arange(-_MOST, _MOST + 1)
"""Every table of costs has one for each of these."""
_NO_CHANGE = np.where(_EXPONENTS == 0, 0.0, np.inf)

_NEW_CONSTANT = 1
_NEW_LAYER = 4
_LEAVING_THE_STREAM = 6
_BIT_OUTSIDE_THE_WINDOW = 16
_ROUNDING = 200
_OVERFLOW = 1000
_BIT_MOVED = 0.001  # only breaks ties


@dataclass
class Exponents:
    """Those that are left out are 0."""

    tensors: dict[Ref, int] = field(default_factory=dict)
    """As each tensor is made."""
    slots: dict[int, dict[Slot, int]] = field(default_factory=dict)
    """By layer id: as the layer takes each of its operands, blobs and attributes."""


def choose_exponents(rules: Rules, streams: Streams) -> Exponents:
    chooser = _Chooser(rules, streams)
    for layer, rule in rules.by_layer.items():
        chooser.choose(layer, rule)
    return chooser.chosen


class _Chooser:
    def __init__(self, rules: Rules, streams: Streams) -> None:
        self._rules, self._streams = rules, streams
        self.chosen = Exponents()

    def choose(self, layer: Layer, rule: Scaling) -> None:
        made = [] if rule.normalises else [ref for ref in layer.refs if ref in self._streams.windows]
        total = _moving(0, 0) + sum(self._output_costs(ref) for ref in made)
        tables = [_cheapest(term, self._term_costs(layer, rule, term), _EXPONENTS) for term in rule.terms]
        best = int(np.argmin(total + sum(costs for costs, _ in tables)))
        slots = {slot: int(exponents[best]) for _, choices in tables for slot, exponents in choices.items()}
        if rule.cancels:
            _, choices = _cheapest(rule.cancels, self._term_costs(layer, rule, rule.cancels), np.zeros(1))
            slots.update({slot: int(exponents[0]) for slot, exponents in choices.items()})
        self.chosen.slots[layer.id] = {slot: exponent for slot, exponent in slots.items() if exponent}
        if _EXPONENTS[best]:
            self.chosen.tensors.update(dict.fromkeys(made, int(_EXPONENTS[best])))

    def _output_costs(self, ref: Ref) -> np.ndarray:
        return self._safety(ref) + _moving(self._streams.targets[ref], _LEAVING_THE_STREAM)

    def _safety(self, ref: Ref) -> np.ndarray:
        measured = self._rules.ranges[ref]
        return _outside(self._streams.windows[ref], measured.highest if ref in self._streams.masked else measured.peak)

    def _term_costs(self, layer: Layer, rule: Scaling, term: Term) -> dict[Slot, np.ndarray]:
        return {slot: self._slot_costs(layer, rule, term, slot) for slot in term}

    def _slot_costs(self, layer: Layer, rule: Scaling, term: Term, slot: Slot) -> np.ndarray:
        measured = self._rules.range_of(layer, slot)
        if measured is None:
            return _NO_CHANGE
        if ref := self._rules.data(layer, slot):
            squares = _outside(self._streams.window_for_squares(ref)) if slot in rule.squared else 0
            return self._safety(ref) + squares + _moving(self.chosen.tensors.get(ref, 0), _NEW_LAYER)
        # A bias, a bound or an epsilon goes with its sum, whatever its own size. A factor needs all its digits.
        is_factor = len(term) > 1 or term[slot] < 0
        costs = _moving(0, _NEW_CONSTANT) + (_outside(measured.window(), measured.peak) if is_factor else 0)
        costs = costs + _ROUNDING * is_factor * (self._rules.least_exact_exponent(layer, slot) > _EXPONENTS)
        can_be_stored = max(exponent_below(measured.peak, LARGEST_HALF), 0) >= _EXPONENTS
        return np.where(can_be_stored, costs, np.inf)


def _moving(start: int, cost: float) -> np.ndarray:
    return np.asarray(cost * (start != _EXPONENTS) + _BIT_MOVED * np.abs(_EXPONENTS - start))


def _outside(window: Window, peak: float = 0) -> np.ndarray:
    bits = np.maximum(window.least - _EXPONENTS, 0) + np.maximum(_EXPONENTS - window.most, 0)
    return np.asarray(_BIT_OUTSIDE_THE_WINDOW * bits + _OVERFLOW * (exponent_below(peak, LARGEST_HALF) < _EXPONENTS))


def _cheapest(
    term: Term, costs: Mapping[Slot, np.ndarray], totals: np.ndarray
) -> tuple[np.ndarray, dict[Slot, np.ndarray]]:
    """For each exponent in `totals`: the least cost at which the term has it, and the exponent of each slot then."""
    *free, last = term
    grids = [grid.ravel() for grid in np.meshgrid(*[_EXPONENTS] * len(free))]
    rest = (totals[:, None] - sum(term[slot] * grid for slot, grid in zip(free, grids, strict=True))) / term[last]
    forced = np.clip(rest, -_MOST, _MOST).astype(int)
    table = np.where(forced == rest, costs[last][forced + _MOST], np.inf)
    table += sum(costs[slot][grid + _MOST] for slot, grid in zip(free, grids, strict=True))
    rows, columns = np.arange(len(totals)), table.argmin(axis=1)
    choices = {slot: grid[columns] for slot, grid in zip(free, grids, strict=True)}
    return table[rows, columns], {**choices, last: forced[rows, columns]}

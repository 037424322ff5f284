"""The `when` of a limit: a small part of Python's expression syntax, interpreted here and never executed."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

from irkit.errors import InputError, unknown_name

Scope = Mapping[str, Any]
"""The variables of the enclosing `for` clauses."""
Evaluate = Callable[[Any, Scope], Any]

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs, "all": all, "any": any, "len": len, "max": max, "min": min, "prod": math.prod, "sum": sum,
    "range": lambda *bounds: tuple(range(*bounds)[:64]),  # it counts axes
    "sorted": lambda items: tuple(sorted(items)),
}  # fmt: skip
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items, ast.NotIn: lambda item, items: item not in items,
}  # fmt: skip
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv, ast.Mod: operator.mod,
}  # fmt: skip
_UNARY: dict[type, Callable[[Any], Any]] = {ast.Not: operator.not_, ast.USub: operator.neg}
_LONGEST_CONDITION = 1000


class Condition:
    """A test of one subject. A bare name is one of its `names` or of `terms`; after a dot, `fields` are allowed too."""

    def __init__(
        self, text: str, names: Collection[str], fields: Collection[str], terms: Mapping[str, Condition]
    ) -> None:
        if len(text) > _LONGEST_CONDITION:
            raise InputError(f"The condition is longer than {_LONGEST_CONDITION} characters. Move a part to [terms].")
        self._arguments = (text, names, fields, dict(terms))
        try:
            self._evaluate = _Translator(names, fields, terms).translate(ast.parse(f"({text}\n)", mode="eval").body)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            raise InputError(f"The condition {text!r} is not a well-formed expression.") from None

    def __call__(self, subject: object) -> bool:
        return bool(self._evaluate(subject, {}))

    def __reduce__(self) -> tuple[type[Condition], tuple[Any, ...]]:
        return Condition, self._arguments  # the translation is made of closures, which do not pickle


class _Translator:
    """Turns each allowed node into a function. A node with no method here is refused."""

    def __init__(self, names: Collection[str], fields: Collection[str], terms: Mapping[str, Condition]) -> None:
        self.names, self.fields, self.terms = names, fields, terms
        self.variables: list[str] = []

    def translate(self, node: ast.expr | None) -> Evaluate:
        if node is None:
            return lambda subject, scope: None
        method = getattr(self, f"_{type(node).__name__.lower()}", None)
        if method is None:
            raise _not_allowed(node)
        return method(node)

    def _constant(self, node: ast.Constant) -> Evaluate:
        return lambda subject, scope: node.value

    def _name(self, node: ast.Name) -> Evaluate:
        name = node.id
        if name in self.variables:
            return lambda subject, scope: scope[name]
        if name in _FUNCTIONS:
            return lambda subject, scope: _FUNCTIONS[name]
        if term := self.terms.get(name):
            return lambda subject, scope: term(subject)
        if name not in self.names:
            raise unknown_name("fact", name, [*self.names, *self.terms, *_FUNCTIONS])
        return lambda subject, scope: getattr(subject, name)

    def _attribute(self, node: ast.Attribute) -> Evaluate:
        if node.attr not in self.fields and node.attr not in self.names:
            raise unknown_name("fact", node.attr, [*self.fields, *self.names])
        owner = self.translate(node.value)
        return lambda subject, scope: getattr(owner(subject, scope), node.attr)

    def _tuple(self, node: ast.Tuple | ast.List) -> Evaluate:
        items = [self.translate(each) for each in node.elts]
        return lambda subject, scope: tuple([item(subject, scope) for item in items])

    _list = _tuple

    def _subscript(self, node: ast.Subscript) -> Evaluate:
        items, index = self.translate(node.value), self.translate(node.slice)
        return lambda subject, scope: items(subject, scope)[index(subject, scope)]

    def _slice(self, node: ast.Slice) -> Evaluate:
        bounds = [self.translate(each) for each in (node.lower, node.upper, node.step)]
        return lambda subject, scope: slice(*[bound(subject, scope) for bound in bounds])

    def _call(self, node: ast.Call) -> Evaluate:
        if node.keywords:
            raise _not_allowed(node)
        function, arguments = self.translate(node.func), [self.translate(each) for each in node.args]
        return lambda subject, scope: function(subject, scope)(*[each(subject, scope) for each in arguments])

    def _boolop(self, node: ast.BoolOp) -> Evaluate:
        combine = all if isinstance(node.op, ast.And) else any
        terms = [self.translate(each) for each in node.values]
        return lambda subject, scope: combine(term(subject, scope) for term in terms)

    def _unaryop(self, node: ast.UnaryOp) -> Evaluate:
        apply, operand = _operator(_UNARY, node.op, node), self.translate(node.operand)
        return lambda subject, scope: apply(operand(subject, scope))

    def _binop(self, node: ast.BinOp) -> Evaluate:
        apply = _operator(_ARITHMETIC, node.op, node)
        left, right = self.translate(node.left), self.translate(node.right)
        # The unary plus admits numbers only, so that no condition can build a huge list or text.
        return lambda subject, scope: apply(+left(subject, scope), +right(subject, scope))

    def _compare(self, node: ast.Compare) -> Evaluate:
        tests = [_operator(_COMPARISONS, each, node) for each in node.ops]
        terms = [self.translate(each) for each in (node.left, *node.comparators)]

        def compare(subject: Any, scope: Scope) -> bool:
            values = [term(subject, scope) for term in terms]
            return all(test(values[place], values[place + 1]) for place, test in enumerate(tests))

        return compare

    def _generatorexp(self, node: ast.GeneratorExp) -> Evaluate:
        clause = node.generators[0]
        if len(node.generators) > 1 or clause.ifs or not isinstance(clause.target, ast.Name):
            raise _not_allowed(node)
        items, variable = self.translate(clause.iter), clause.target.id
        self.variables.append(variable)
        body = self.translate(node.elt)
        self.variables.pop()
        return lambda subject, scope: (body(subject, {**scope, variable: item}) for item in items(subject, scope))


def _operator(table: Mapping[type, Callable[..., Any]], symbol: ast.AST, node: ast.expr) -> Callable[..., Any]:
    if type(symbol) not in table:
        raise _not_allowed(node)
    return table[type(symbol)]


def _not_allowed(node: ast.expr) -> InputError:
    return InputError(f"A condition cannot hold {ast.unparse(node)!r}.")

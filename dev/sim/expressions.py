"""DynamoDB's condition and update expressions, over top-level attributes."""

import operator
import re
from collections import deque
from collections.abc import Callable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any

Attribute = dict[str, Any]
Item = dict[str, Attribute]

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def plain(attribute: Attribute) -> Any:
    ((kind, value),) = attribute.items()
    return Decimal(value) if kind == "N" else value


@cache
def tokens(expression: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[#:]?\w+|<>|<=|>=|\S", expression))


class Expression:
    """Evaluates as it parses, against one item."""

    def __init__(self, text: str, request: Mapping[str, Any], item: Item) -> None:
        self._tokens = deque(tokens(text))
        self._names = request.get("ExpressionAttributeNames", {})
        self._values = request.get("ExpressionAttributeValues", {})
        self._item = item

    def holds(self) -> bool:
        result = self._conjunction()
        while self._accept("OR"):
            result |= self._conjunction()
        return result

    def updated(self) -> Item:
        item = dict(self._item)
        clause = ""
        while self._tokens:
            if not self._accept(","):
                clause = self._tokens.popleft().upper()
            name = self._name()
            if clause == "REMOVE":
                item.pop(name, None)
            elif clause == "ADD":
                item[name] = _sum(self._item.get(name, {"N": "0"}), self._operand(), 1)
            else:
                self._expect("=")
                item[name] = self._assigned()
        return item

    def projected(self) -> Item:
        wanted = {self._names.get(token, token) for token in self._tokens}
        return {name: value for name, value in self._item.items() if name in wanted}

    def _conjunction(self) -> bool:
        result = self._test()
        while self._accept("AND"):
            result &= self._test()
        return result

    def _test(self) -> bool:
        if self._accept("NOT"):
            return not self._test()
        if self._accept("("):
            result = self.holds()
            self._expect(")")
            return result
        if self._accept("attribute_exists"):
            return bool(self._arguments()[0])
        if self._accept("attribute_not_exists"):
            return not self._arguments()[0]
        if self._accept("begins_with"):
            text, prefix = self._arguments()
            return bool(text) and plain(text).startswith(plain(prefix))
        return self._comparison()

    def _comparison(self) -> bool:
        left = self._operand()
        if self._accept("IN"):
            return any(_compare(left, "=", option) for option in self._arguments())
        if self._accept("BETWEEN"):
            low = self._operand()
            self._expect("AND")
            return _compare(left, ">=", low) & _compare(left, "<=", self._operand())
        return _compare(left, self._tokens.popleft(), self._operand())

    def _assigned(self) -> Attribute:
        value = self._operand()
        for symbol, sign in (("+", 1), ("-", -1)):
            if self._accept(symbol):
                return _sum(value, self._operand(), sign)
        return value

    def _operand(self) -> Attribute:
        """Returns an empty value for an attribute that the item lacks."""
        if self._accept("if_not_exists"):
            existing, default = self._arguments()
            return existing or default
        if self._tokens[0].startswith(":"):
            value: Attribute = self._values[self._tokens.popleft()]
            return value
        return self._item.get(self._name(), {})

    def _arguments(self) -> list[Attribute]:
        self._expect("(")
        arguments = [self._operand()]
        while self._accept(","):
            arguments.append(self._operand())
        self._expect(")")
        return arguments

    def _name(self) -> str:
        token = self._tokens.popleft()
        return str(self._names[token]) if token.startswith("#") else token

    def _accept(self, word: str) -> bool:
        found = bool(self._tokens) and self._tokens[0].upper() == word.upper()
        if found:
            self._tokens.popleft()
        return found

    def _expect(self, word: str) -> None:
        if not self._accept(word):
            raise NotImplementedError(f"expected {word!r} before {' '.join(self._tokens)!r}")


def _compare(left: Attribute, symbol: str, right: Attribute) -> bool:
    if symbol == "<>":
        return not _compare(left, "=", right)
    comparable = bool(left) and left.keys() == right.keys()
    return comparable and _COMPARISONS[symbol](plain(left), plain(right))


def _sum(left: Attribute, right: Attribute, sign: int) -> Attribute:
    return {"N": str(plain(left) + sign * plain(right))}

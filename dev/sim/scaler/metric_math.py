"""CloudWatch's metric math: arithmetic and FILL."""

import ast
import operator
from collections.abc import Callable, Mapping, Sequence

Series = dict[float, float]  # Newest first.

_ARITHMETIC: Mapping[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def calculate(expression: str, find: Callable[[str], Series], periods: Sequence[float]) -> Series:
    """Returns the result. `find` gives an id's series, and `periods` all starts, oldest first."""

    def value(node: ast.expr) -> Series | float:
        match node:
            case ast.Name(id=name):
                return find(name)
            case ast.BinOp(left=left, op=sign, right=right):
                return _combine(_ARITHMETIC[type(sign)], value(left), value(right))
            case ast.Call(func=ast.Name(id="FILL"), args=[series, filler]):
                repeat = isinstance(filler, ast.Name) and filler.id == "REPEAT"
                return _fill(value(series), None if repeat else ast.literal_eval(filler), periods)
        return float(ast.literal_eval(node))

    result = value(ast.parse(expression, mode="eval").body)
    assert isinstance(result, dict), "only a series can be returned"
    return dict(sorted(result.items(), reverse=True))


def _combine(
    sign: Callable[[float, float], float], left: Series | float, right: Series | float
) -> Series | float:
    """Returns the result for each period. A missing value is 0, and a division by 0 is dropped."""
    if not isinstance(left, dict) and not isinstance(right, dict):
        return sign(left, right)
    result = {}
    for at in {at for side in (left, right) if isinstance(side, dict) for at in side}:
        a, b = (side.get(at, 0.0) if isinstance(side, dict) else side for side in (left, right))
        if b or sign is not operator.truediv:
            result[at] = sign(a, b)
    return result


def _fill(series: Series | float, filler: float | None, periods: Sequence[float]) -> Series:
    """Returns every period filled, even where data is only late. None repeats the value before."""
    assert isinstance(series, dict), "only a series can be filled"
    filled: Series = {}
    last = None
    for at in periods:
        last = series.get(at, last if filler is None else filler)
        if last is not None:
            filled[at] = last
    return filled

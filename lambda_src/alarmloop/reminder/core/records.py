"""Named tuples as versioned JSON. An absent field takes its default, so adding one is safe.

The reminder's values are named tuples because forty dataclasses would slow every cold start.
"""

import json
from collections.abc import Callable
from enum import Enum
from functools import cache
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

FORMAT = 1

Record = TypeVar("Record")


def dumps(record: object) -> str:
    document = {"format": FORMAT, **_plain(record)}
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False)


def loads(kind: type[Record], text: str) -> Record:
    document = json.loads(text)
    if document["format"] != FORMAT:
        raise ValueError(f"a record has format {document['format']}; this release reads {FORMAT}")
    return build(kind, document)


def build(kind: type[Record], document: object) -> Record:
    record: Record = _reader(kind)(document)  # type: ignore[arg-type]
    return record


def _plain(value: Any) -> Any:  # noqa: ANN401
    if hasattr(value, "_fields"):
        defaults = value._field_defaults
        return {
            name: _plain(field)
            for name, field in value._asdict().items()
            if name not in defaults or field != defaults[name]
        }
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


@cache
def _reader(kind: Any) -> Callable[[Any], Any]:  # noqa: ANN401
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        present = _reader(arguments[0])
        return lambda value: None if value is None else present(value)
    if origin in (tuple, frozenset):
        item = _reader(arguments[0])
        return lambda values: origin(map(item, values))
    if origin is dict or kind in (bool, float, int, str):
        return lambda value: value
    if issubclass(kind, Enum):
        return lambda value: kind(value)
    readers = {name: _reader(hint) for name, hint in get_type_hints(kind).items()}
    return lambda fields: kind(
        **{name: readers[name](value) for name, value in fields.items() if name in readers}
    )

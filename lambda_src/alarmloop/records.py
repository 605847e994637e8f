"""Named tuples and dataclasses as versioned JSON: the one form in which both halves store things.

Fields are stored by name, and one that has its default is left out. So adding a field with a
default is safe. Renaming a field, or changing a default, takes a new format and a migration.
"""

import dataclasses
import hashlib
import json
from collections.abc import Callable, Mapping, Set
from enum import Enum
from functools import cache
from types import MappingProxyType, NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

FORMAT = 3

Json = dict[str, Any]
Record = TypeVar("Record")
Convert = Callable[[Any], Any]
# By the format that each reads. It returns the same record's fields in the next format.
Migrations = Mapping[int, Callable[[Json], Json]]
NO_MIGRATIONS: Migrations = MappingProxyType({})

# A record of what can be learnt again. If it was stored in another shape, it starts afresh.
Learnt = Annotated[Record, "learnt"]


def dumps(record: object) -> str:
    document = {"format": FORMAT, **plain(record)}
    return json.dumps(document, separators=(",", ":"), ensure_ascii=False)


def loads(kind: type[Record], text: str | bytes, migrations: Migrations = NO_MIGRATIONS) -> Record:
    """Returns a record of any released format as today's. Fields that are gone are ignored."""
    fields = json.loads(text)
    stored_as = fields["format"]
    if stored_as not in range(1, FORMAT + 1):
        raise ValueError(f"a record has format {stored_as}; this release reads up to {FORMAT}")
    del fields["format"]
    for version, migrate in sorted(migrations.items()):
        if version >= stored_as:
            fields = migrate(fields)
    record: Record = _reader(kind, False)(fields)  # type: ignore[arg-type]
    return record


def build(kind: type[Record], document: object) -> Record:
    """Returns settings as a record. An unknown key is a mistake, so it raises ValueError."""
    record: Record = _reader(kind, True)(document)  # type: ignore[arg-type]
    return record


def plain(value: Any) -> Any:  # noqa: ANN401
    """Returns the value as lists, dicts, strings and numbers."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if not _is_record(type(value)):
        return [plain(item) for item in (sorted(value) if isinstance(value, Set) else value)]
    fields = {}
    for name, default, shape in _fields(type(value)):  # type: ignore[arg-type]
        if (field := getattr(value, name)) != default:
            fields[name] = {"shape": shape, "learnt": plain(field)} if shape else plain(field)
    return fields


def check(value: Any, kind: Any) -> None:  # noqa: ANN401
    """Raises TypeError unless a value from outside, and all that it holds, is of its kind."""
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if origin in (UnionType, Union):
        return None if value is None else check(value, arguments[0])
    accepted = (int, float) if origin is float else origin
    if not isinstance(value, accepted):
        raise TypeError(f"{value!r:.80} is not of type {origin.__name__}")
    if _is_record(origin):
        for name, hint in _hints(origin).items():
            check(getattr(value, name), hint)
    elif isinstance(value, Mapping):
        for item in value.values():
            check(item, arguments[1])
    elif isinstance(value, tuple):
        for item in value:
            check(item, arguments[0])
    return None


_hints = cache(get_type_hints)


def _is_record(kind: type) -> bool:
    return hasattr(kind, "_fields") or hasattr(kind, "__dataclass_fields__")


@cache
def _fields(kind: Any) -> list[tuple[str, object, str | None]]:  # noqa: ANN401
    """Returns each field's name, its default, and its shape if it is learnt."""
    missing = dataclasses.MISSING
    if dataclasses.is_dataclass(kind):
        defaults = {
            spec.name: spec.default if spec.default_factory is missing else spec.default_factory()
            for spec in dataclasses.fields(kind)
        }
    else:
        defaults = {name: kind._field_defaults.get(name, missing) for name in kind._fields}
    hints = get_type_hints(kind, include_extras=True)
    return [(name, default, _shape(hints[name])) for name, default in defaults.items()]


def _shape(hint: Any) -> str | None:  # noqa: ANN401
    """Returns a digest of a blank record: its fields' names and its tuples' lengths."""
    if get_origin(hint) is not Annotated:
        return None
    return hashlib.sha256(repr(get_args(hint)[0]()).encode()).hexdigest()[:8]


@cache
def _reader(kind: Any, strict: bool) -> Convert:  # noqa: ANN401
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _learnt_reader(arguments[0], _shape(kind))
    if origin in (UnionType, Union):
        # Several types may share a field only if JSON tells them apart, as with int | str.
        present = _reader(next(hint for hint in arguments if hint is not NoneType), strict)
        return lambda value: None if value is None else present(value)
    if origin not in (None, Literal):
        return _collection_reader(origin, arguments, strict)
    if _is_record(kind):
        return _record_reader(kind, strict)
    return kind if isinstance(kind, type) and issubclass(kind, Enum) else lambda value: value


def _collection_reader(origin: Any, arguments: tuple[Any, ...], strict: bool) -> Convert:  # noqa: ANN401
    readers = [_reader(hint, strict) for hint in arguments if hint is not ...]
    if issubclass(origin, Mapping):
        key, item = int if arguments[0] is int else readers[0], readers[1]
        return lambda values: {key(name): item(value) for name, value in values.items()}
    if origin is tuple and ... not in arguments:
        return lambda values: tuple(read(item) for read, item in zip(readers, values, strict=True))
    collect = origin if origin in (list, set, frozenset) else tuple
    return lambda values: collect(map(readers[0], values))


def _record_reader(kind: type, strict: bool) -> Convert:
    hints = get_type_hints(kind, include_extras=True)
    readers = {name: _reader(hint, strict) for name, hint in hints.items()}

    def read(fields: Json) -> object:
        if strict and (unknown := fields.keys() - readers.keys()):
            raise ValueError(f"{kind.__name__} has no setting {', '.join(sorted(unknown))}")
        return kind(**{name: readers[name](fields[name]) for name in fields if name in readers})

    return read


def _learnt_reader(kind: type, shape: str | None) -> Convert:
    def read(stored: Json) -> object:
        try:
            return build(kind, stored["learnt"]) if stored["shape"] == shape else kind()
        except (ValueError, LookupError, TypeError):
            return kind()

    return read

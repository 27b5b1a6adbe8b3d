"""Reads what a caller sent into a wire model, or names the field that is wrong."""

import re
from collections.abc import Mapping
from typing import TypeVar

import msgspec

from service.errors import Invalid
from service.structs.times import to_millis

Model = TypeVar("Model", bound=msgspec.Struct)
Value = TypeVar("Value")

_FIRST_INDEX = re.compile(r"^\[(\d+)")
_FAULT = re.compile(r"(.*?)(?: - at `\$\.?([^`]*)`)?", re.DOTALL)
_NAMED_FIELD = re.compile(r"Object (contains unknown|missing required) field `(.*)`", re.DOTALL)
_QUOTED_LENGTH = 200


class Malformed(Invalid):
    """It is no JSON at all."""


def decode(json: bytes | bytearray | memoryview, shape: type[Value], field: str = "", first: int = 0) -> Value:
    """Read a body, or one of its fields. A list may be the part of a longer one that starts at index `first`."""
    try:
        return msgspec.json.decode(json, type=shape)
    except msgspec.ValidationError as error:
        raise _invalid(error, shape, field, first) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Malformed("body", f"expected JSON in UTF-8 ({error})") from None


def from_text(values: Mapping[str, object], model: type[Model]) -> Model:
    """Read a URL's parameters, where numbers are text too."""
    try:
        parsed = msgspec.convert(values, model, strict=False)
    except msgspec.ValidationError as error:
        raise _invalid(error, model) from None
    if "null" in values.values():  # msgspec reads that word as an absent number.
        for field in msgspec.structs.fields(model):
            if field.encode_name in values and getattr(parsed, field.name) is None:
                raise Invalid(field.encode_name, "expected a value. To give none, leave it out")
    return parsed


def read_time(value: float | str, field: str) -> int:
    try:
        return to_millis(value)
    except ValueError as error:
        raise Invalid(field, str(error)) from None


def _invalid(error: msgspec.ValidationError, model: object, field: str = "", first: int = 0) -> Invalid:
    fault = _FAULT.fullmatch(str(error))
    assert fault is not None  # The pattern takes any text.
    problem, path = fault[1], fault[2] or ""
    expected = _expected_at(msgspec.inspect.type_info(model), re.findall(r"[^.\[\]]+", path))
    path = _FIRST_INDEX.sub(lambda index: f"[{first + int(index[1])}", path)
    path = f"{field}.{path}" if field and path[:1].isalpha() else field + path
    if named := _NAMED_FIELD.fullmatch(problem):
        path = f"{path}.{named[2][:_QUOTED_LENGTH]}".lstrip(".")
        problem = "this is required" if named[1] == "missing required" else "this is not supported. Leave it out"
        if named[1] == "contains unknown" and isinstance(expected, msgspec.inspect.StructType) and expected.fields:
            problem += f"; the known names are {', '.join(known.encode_name for known in expected.fields)}"
    elif isinstance(expected, msgspec.inspect.LiteralType):
        problem = f"expected one of {', '.join(map(str, expected.values))}"
    else:
        problem = problem[:1].lower() + problem[1:_QUOTED_LENGTH]
    return Invalid(path or "body", problem)


def _expected_at(expected: msgspec.inspect.Type, steps: list[str]) -> msgspec.inspect.Type | None:
    """Follow a path through a model, so that an error can list what would have been accepted there."""
    match expected, steps:
        case msgspec.inspect.Metadata(type=inner), _:
            return _expected_at(inner, steps)
        case msgspec.inspect.UnionType(types=(inner, msgspec.inspect.NoneType())), _:
            return _expected_at(inner, steps)
        case _, []:
            return expected
        case msgspec.inspect.UnionType(types=types), [name]:
            tagged = [one for one in types if isinstance(one, msgspec.inspect.StructType) and one.tag_field == name]
            return msgspec.inspect.LiteralType(tuple(str(one.tag) for one in tagged)) if tagged else None
        case msgspec.inspect.ListType(item_type=inner), [_, *rest]:
            return _expected_at(inner, rest)
        case msgspec.inspect.StructType(fields=fields), [name, *rest]:
            return next((_expected_at(field.type, rest) for field in fields if field.encode_name == name), None)
    return None

"""Reads what a caller sent into a wire model, or names the field that is wrong."""

from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from typing_extensions import is_typeddict

from service.errors import Invalid, TooLarge
from service.wire import limits
from service.wire.text import holds_more_values, mend_escapes

Model = TypeVar("Model", bound=BaseModel)

_QUOTED_LENGTH = 200
_MOST_FAULTS = 10_000
"""Listing more, only to name the first, would take much memory."""


def from_json(body: bytearray, model: type[Model]) -> Model:
    # A decoded value takes some 100 bytes, so a body of nothing but tiny ones would take gigabytes.
    if holds_more_values(body, limits.REQUEST_VALUES):
        raise TooLarge("body", f"a request may have {limits.REQUEST_VALUES:,} JSON values. Send its content in several")
    try:
        return model.model_validate_json(mend_escapes(body), by_alias=True, by_name=False)
    except ValidationError as error:
        raise _first_fault(error, model) from None


def from_values(values: object, model: type[Model]) -> Model:
    """Read values that are already decoded, under their names on the wire."""
    try:
        return model.model_validate(values, by_alias=True, by_name=False)
    except ValidationError as error:
        raise _first_fault(error, model) from None


def _first_fault(error: ValidationError, model: type[BaseModel]) -> Invalid:
    if error.error_count() > _MOST_FAULTS:
        return Invalid("body", f"it has {error.error_count():,} unknown or wrong fields. See /docs for the known ones")
    return explain(error.errors(include_url=False, include_input=False)[0], model)


def explain(fault: Mapping[str, Any], model: object) -> Invalid:
    """Word one of pydantic's errors. It never quotes a value, which may be a secret."""
    kind, context = fault["type"], fault.get("ctx", {})
    unknown = kind in ("extra_forbidden", "unexpected_keyword_argument")
    steps = fault["loc"][:-1] if unknown else fault["loc"]
    path, fields = "", wire_fields(model)
    for step in steps:  # Besides fields and indexes, the steps name branches of unions and keys of dictionaries.
        if isinstance(step, int):
            path += f"[{step}]"
        elif step in fields:
            path, fields = f"{path}.{step}", wire_fields(fields[step])
    field = path.removeprefix(".")
    if unknown:
        return unknown_name(f"{field}.{fault['loc'][-1]}" if field else fault["loc"][-1], fields)
    if kind == "too_long" and field == "sessions":
        return TooLarge(field, f"a request may hold {limits.SESSIONS_PER_REQUEST:,} sessions. Send several")
    if kind == "json_invalid" and "recursion" in context["error"]:
        return Invalid(
            "body", f"it nests too deep. A context's arrays and objects may nest {limits.CONTEXT_DEPTH} deep"
        )
    if kind.startswith("union_tag"):
        kinds = ", ".join(get_args(option)[0] for option in get_args(fields["kind"]))
        return Invalid(f"{field}.kind", f"expected one of {kinds}")
    problems = {
        "missing": "this is required",
        "json_invalid": f"expected JSON in UTF-8 ({context.get('error')})",
        "value_error": str(context.get("error")),
        "literal_error": "expected one of " + str(context.get("expected")).replace("'", "").replace(" or ", ", "),
    }
    return Invalid(field or "body", problems.get(kind) or fault["msg"][:1].lower() + fault["msg"][1:])


def unknown_name(name: str, known: Mapping[str, object]) -> Invalid:
    choices = f"; the known names are {', '.join(known)}" if known else ""
    return Invalid(name[:_QUOTED_LENGTH], f"this is not supported. Leave it out{choices}")


def wire_fields(annotation: Any) -> dict[str, Any]:
    """Return the types of the fields of the models in an annotation, by their names on the wire."""
    if fields := getattr(annotation, "__pydantic_fields__", None):
        return {field.validation_alias or name: field.annotation for name, field in fields.items()}
    if is_typeddict(annotation):
        return dict(annotation.__annotations__)
    merged: dict[str, Any] = {}
    for inner in get_args(annotation):
        for name, kind in wire_fields(inner).items():
            merged[name] = merged[name] | kind if name in merged else kind
    return merged

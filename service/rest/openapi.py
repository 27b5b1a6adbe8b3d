"""The OpenAPI document, made from the same declarations that serve requests."""

import re
from importlib.metadata import version
from typing import Any

import msgspec

from service import errors, vocabulary
from service.log import incoming
from service.rest.calls import LIST_PARAMETERS
from service.rest.operations import Operation, Operations
from service.structs.answers import Failure

Json = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_ERRORS = (
    *(errors.Invalid, errors.Unauthorized, errors.Forbidden, errors.NotFound, errors.Conflict, errors.TooLarge),
    *(errors.RateLimited, errors.ServiceError, errors.Unavailable),
)
_VOCABULARY = {
    "name": vocabulary.HEADER,
    "in": "header",
    "description": "Chooses the spelling of `sourceType` and `parentRef`.",
    "schema": {"enum": ["1", "2"]},
}


def document(api: Operations) -> Json:
    operations = [operation for by_method in api.values() for operation in by_method.values()]
    models = [
        _documented(hint)
        for one in operations
        for name, hint in one.hints.items()
        if name in ("query", "body", "return")
    ]
    _, schemas = msgspec.json.schema_components([Failure, *models], ref_template=_REFERENCE)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Backscroll", "version": version("backscroll")},
        "paths": {
            path: {method.lower(): _describe(operation, schemas) for method, operation in by_method.items()}
            for path, by_method in api.items()
        },
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def _describe(operation: Operation, schemas: Json) -> Json:
    hints = operation.hints
    parameters: list[Json] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", operation.path)
    ]
    if "query" in hints:
        parameters += map(_parameter, schemas[hints["query"].__name__]["properties"].items())
    described: Json = {
        "operationId": operation.handler.__name__,
        "summary": operation.handler.__doc__,
        "security": [{"key": []}] if "call" in hints else [],
        "parameters": [*parameters, _VOCABULARY] if "call" in hints else parameters,
        "responses": {
            "200": {"description": "Success.", "content": _content(hints["return"])},
            **{str(error.status): {"description": error.__doc__, "content": _content(Failure)} for error in _ERRORS},
        },
    }
    if "body" in hints:
        described["requestBody"] = {"required": True, "content": _content(hints["body"])}
    return described


def _parameter(field: tuple[str, Json]) -> Json:
    """A parameter is left out to mean nothing, so its schema has no null."""
    name, schema = field
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    if options:
        schema = options[0] if len(options) == 1 else {"anyOf": options}
    return {"name": name, "in": "query", "schema": schema} | ({"explode": False} if name in LIST_PARAMETERS else {})


def _content(model: type) -> Json:
    return {"application/json": {"schema": {"$ref": _REFERENCE.format(name=model.__name__)}}}


def _documented(model: type) -> type:
    """A model that leaves its messages undecoded has the name, and the description, of the one that it extends."""
    return model.__bases__[0] if model.__module__ == incoming.__name__ else model

"""OTLP over HTTP, in protobuf or JSON, gzipped or not."""

import asyncio
import gzip
import io
import zlib

import orjson
from fastapi import APIRouter, Request, Response
from google.protobuf import json_format

from service.api.dependencies import Call, Keyed
from service.api.routing import Route, received_body
from service.errors import Invalid, TooLarge
from service.otel import conventions, ingest, otlp
from service.wire import limits
from service.wire.text import holds_more_values, mend_escapes

_JSON, _PROTOBUF = "application/json", "application/x-protobuf"
_TOO_LARGE = f"an export may have {limits.REQUEST_BYTES >> 20} MB uncompressed. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE"

router = APIRouter(prefix="/v1", route_class=Route, include_in_schema=False)


@router.post("/traces")
async def export_traces(request: Request, call: Keyed) -> Response:
    return await _export(request, call, otlp.TRACES)


@router.post("/logs")
async def export_logs(request: Request, call: Keyed) -> Response:
    return await _export(request, call, otlp.LOGS)


async def _export(request: Request, call: Call, signal: otlp.Signal) -> Response:
    request.scope["operation"] = "otlp"
    is_json = request.headers.get("content-type", "").lower().startswith(_JSON)
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip"):
        raise Invalid("content-encoding", "expected gzip, or none")

    def size_of(body: bytearray) -> int:
        return _inflated_size(body) if encoding == "gzip" else len(body)

    async with received_body(request, limits.REQUEST_BYTES, size_of) as body:
        export = await asyncio.to_thread(_read, body, signal, is_json=is_json, is_gzipped=encoding == "gzip")
        refusals = await ingest.receive(call.stores, call.caller, export.spans.values())
    answer = otlp.response(signal, export.rejections + refusals)
    if is_json:
        return Response(json_format.MessageToJson(answer, indent=None), media_type=_JSON)
    return Response(answer.SerializeToString(), media_type=_PROTOBUF)


def _inflated_size(body: bytearray) -> int:
    """Seeking inflates piece by piece, and stops at the end."""
    try:
        size = gzip.GzipFile(fileobj=io.BytesIO(body)).seek(limits.REQUEST_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise Invalid("body", "it is not the gzip that Content-Encoding says") from None
    if size > limits.REQUEST_BYTES:
        raise TooLarge("body", _TOO_LARGE)
    return size


def _read(body: bytearray, signal: otlp.Signal, *, is_json: bool, is_gzipped: bool) -> conventions.Export:
    data = gzip.decompress(body) if is_gzipped else bytes(body)
    if is_json and holds_more_values(data, limits.REQUEST_VALUES):
        raise TooLarge("body", _TOO_LARGE)
    try:
        if is_json and not isinstance(decoded := orjson.loads(mend_escapes(bytearray(data))), dict):
            raise otlp.Malformed("it is not an OTLP request")
        return conventions.read(decoded if is_json else data, signal)
    except orjson.JSONDecodeError:
        raise Invalid("body", "it is not the JSON that Content-Type says") from None
    except otlp.Malformed as error:
        raise Invalid("body", str(error)) from None

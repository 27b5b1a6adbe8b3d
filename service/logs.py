"""Structured logs: a line of JSON for each event, on standard error. They hold no keys, queries or transcripts."""

import logging
import os
import sys
import traceback
from contextlib import suppress
from typing import BinaryIO, cast

import orjson
import structlog
from structlog.typing import EventDict, Processor

from service.errors import ServiceError

log: structlog.typing.FilteringBoundLogger = structlog.get_logger()


class _StandardError:
    """Drops a line that cannot be written. A full disk must not fail the work that is being logged."""

    def write(self, line: bytes) -> None:
        with suppress(OSError):
            os.write(sys.stderr.fileno(), line)

    def flush(self) -> None:
        pass


def configure() -> None:
    shared: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _describe_error,
    ]
    structlog.configure(
        processors=[*shared, structlog.processors.JSONRenderer(orjson.dumps)],
        wrapper_class=structlog.make_filtering_bound_logger(logging.INFO),
        logger_factory=structlog.BytesLoggerFactory(cast(BinaryIO, _StandardError())),
        cache_logger_on_first_use=True,
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(foreign_pre_chain=shared, processor=structlog.processors.JSONRenderer())
    )
    logging.basicConfig(level=logging.WARNING, handlers=[libraries], force=True)
    logging.getLogger("opensearch").setLevel(logging.CRITICAL)  # Its warnings quote URLs and requests.


def _describe_error(_logger: object, _level: str, event: EventDict) -> EventDict:
    """Give an unexpected error's kind and place. Its message may quote a row, so it is left out."""
    error = event.pop("exc_info", None)
    error = error[1] if isinstance(error, tuple) else error
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, ServiceError):
        event["error"] = str(error)
    elif isinstance(error, BaseException):
        event["error"] = type(getattr(error, "orig", error)).__name__  # SQLAlchemy wraps the driver's errors.
        event["traceback"] = [
            f"{at.filename}:{at.lineno} {at.name}" for at in traceback.extract_tb(error.__traceback__)
        ]
    return event

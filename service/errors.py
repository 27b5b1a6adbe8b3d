"""The errors that callers see. A message names the cause and the remedy."""

from typing import Any

from service.wire.answers import Failure


class ServiceError(Exception):
    """Something went wrong on our side."""

    status = 500
    code = "INTERNAL_ERROR"

    def __init__(self, message: str, **details: Any) -> None:
        super().__init__(message)
        self.failure = Failure(code=self.code, message=message, details=details)


class Invalid(ServiceError):
    """A parameter, field or value is unknown or wrong."""

    status = 400
    code = "VALIDATION_ERROR"

    def __init__(self, field: str, problem: str, **details: Any) -> None:
        super().__init__(f"{field}: {problem}", field=field, **details)


class TooLarge(Invalid):
    """The request is over a size limit."""

    status = 413


class Unauthorized(ServiceError):
    """The key is missing, unknown or revoked."""

    status = 401
    code = "UNAUTHORIZED"


class Forbidden(ServiceError):
    """The key may not do this."""

    status = 403
    code = "FORBIDDEN"


class NotFound(ServiceError):
    """There is no such thing, or the key may not read it."""

    status = 404
    code = "NOT_FOUND"


class Conflict(ServiceError):
    """The request disagrees with what is retained. `details.reason` says how."""

    status = 409
    code = "CONFLICT"

    def __init__(self, reason: str, message: str, **details: Any) -> None:
        super().__init__(message, reason=reason, **details)
        self.reason = reason


class RateLimited(ServiceError):
    """The project has too many requests under way. Retry after `Retry-After` seconds."""

    status = 429
    code = "RATE_LIMITED"


class Unavailable(ServiceError):
    """A store is down, behind or overloaded. Retry after `Retry-After` seconds."""

    status = 503
    code = "UNAVAILABLE"

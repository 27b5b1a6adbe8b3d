"""Failures that the user can act on, and the exit codes that tell them apart."""

from enum import IntEnum


class ExitCode(IntEnum):
    FAILED = 1
    BAD_INPUT = 2
    NOT_FOUND = 3
    DENIED = 4
    UNAVAILABLE = 5
    CONFLICT = 6


_BY_STATUS = {
    400: ExitCode.BAD_INPUT,
    401: ExitCode.DENIED,
    403: ExitCode.DENIED,
    404: ExitCode.NOT_FOUND,
    409: ExitCode.CONFLICT,
    413: ExitCode.BAD_INPUT,
}


def exit_code_for(status: int) -> ExitCode:
    """The exit code of a service error, whether it came over HTTP or from the stores themselves."""
    return _BY_STATUS.get(status, ExitCode.UNAVAILABLE)


class Problem(Exception):
    """A failure whose message names the cause and the remedy. The command line prints it as one line."""

    def __init__(self, message: str, exit_code: int = ExitCode.FAILED) -> None:
        super().__init__(message)
        self.message = message
        self.exit_code = exit_code

"""Where the client commands find their server and key."""

import os
from dataclasses import field
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError
from pydantic.dataclasses import dataclass

from backscroll.errors import ExitCode, Problem
from service.wire.common import CAMEL_CASE


@dataclass(frozen=True, config=CAMEL_CASE)
class Credentials:
    url: str
    key: str = field(repr=False)
    project_id: str | None = None


def data_folder() -> Path:
    """The folder of the local data and `credentials.json`."""
    if folder := os.environ.get("BACKSCROLL_DATA"):
        return Path(folder).expanduser().absolute()
    from platformdirs import user_data_path

    return user_data_path("backscroll", appauthor=False)


def path() -> Path:
    return data_folder() / "credentials.json"


def saved() -> Credentials | None:
    """What `credentials.json` holds, whatever the environment says."""
    try:
        return TypeAdapter(Credentials).validate_json(path().read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError) as error:
        # The text of a ValidationError would quote the file, key and all.
        cause = error.strerror if isinstance(error, OSError) else "it is not JSON with a url and a key"
        raise Problem(
            f"Cannot read {path()} ({cause}). Mend it, or set BACKSCROLL_URL and BACKSCROLL_KEY.", ExitCode.DENIED
        ) from error


def load() -> Credentials:
    """The saved credentials, overridden by BACKSCROLL_URL and BACKSCROLL_KEY."""
    url, key = (os.environ.get(name, "").strip() for name in ("BACKSCROLL_URL", "BACKSCROLL_KEY"))
    if url and key:
        return Credentials(url, key)
    local = saved()
    if local is None:
        raise Problem(
            f"There is no {path()}. Run `backscroll up`, or set both BACKSCROLL_URL and BACKSCROLL_KEY.",
            ExitCode.DENIED,
        )
    if key:
        return Credentials(local.url, key)
    if url and not _same_host(url, local.url):
        raise Problem(f"The saved key is not for {url}. Set BACKSCROLL_KEY to a key of that server.", ExitCode.DENIED)
    return Credentials(url or local.url, local.key, local.project_id)


def save(credentials: Credentials) -> None:
    """Write `credentials.json` in one step, readable by its owner alone."""
    import tempfile

    data_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=data_folder(), prefix="credentials.", delete=False) as draft:
        draft.write(TypeAdapter(Credentials).dump_json(credentials, indent=2) + b"\n")
    Path(draft.name).replace(path())


def _same_host(url: str, saved_url: str) -> bool:
    try:
        return urlsplit(url).hostname in (urlsplit(saved_url).hostname, "localhost")
    except ValueError:
        return False

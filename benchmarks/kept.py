"""What is loaded, so that a later run can use it again."""

import json
import secrets
from pathlib import Path

from benchmarks.memory import Cost
from tests import harness


class Kept:
    """One corpus's folder, and the record of what was loaded from it into the servers."""

    def __init__(self, folder: Path, server_url: str) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        self.folder, self.server_url = folder, server_url
        self._file = folder / "loaded.json"
        record = json.loads(self._file.read_text()) if self._file.exists() else {}
        self.name: str = record.get("name") or f"bench_{secrets.token_hex(4)}"
        """The start of the names of its databases and indexes."""
        self.loads = {system: Cost(*cost) for system, cost in record.get("loads", {}).items()}
        self._save()

    def remember(self, system: str, cost: Cost) -> None:
        self.loads[system] = cost
        self._save()

    def forget(self, *systems: str) -> None:
        self.loads = {system: cost for system, cost in self.loads.items() if system not in systems}
        self._save()

    def has_database(self, name: str) -> bool:
        return bool(harness.sql(self.server_url, "SELECT FROM pg_database WHERE datname = $1", name))

    def drop_database(self, name: str) -> None:
        harness.sql(self.server_url, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")

    def _save(self) -> None:
        self._file.write_text(json.dumps({"name": self.name, "loads": self.loads}))

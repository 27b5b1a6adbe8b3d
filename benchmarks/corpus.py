"""The generated sessions that every system is loaded with, and who may read them."""

import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path

import msgspec

GENERATOR = Path(__file__).resolve().parents[2] / "shared/tools/make_corpus.py"
OWNER, READER = "ada", "bob"
MEMBERS = {OWNER: "reads everything", READER: "reads 1%"}
BATCH_BYTES = 4 * 1024 * 1024


class Message(msgspec.Struct, gc=False, omit_defaults=True):
    role: str
    content: str
    name: str | None = None


class Session(msgspec.Struct, rename="camel", gc=False):
    id: str
    started_at: datetime
    messages: list[Message]
    readers: list[str] = []

    @property
    def number(self) -> int:
        return int(self.id.rpartition("-")[2])

    @property
    def audience(self) -> list[str]:
        return [OWNER, *self.readers]


_DECODER = msgspec.json.Decoder(Session)


@dataclass(frozen=True)
class Corpus:
    kind: str
    size: int
    path: Path

    def generate(self) -> None:
        """All sessions are private to the owner, and every hundredth names the reader."""
        draft = self.path.with_suffix(".draft")
        command = [sys.executable, str(GENERATOR), self.kind, str(self.size)]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as generator, draft.open("wb") as file:
            assert generator.stdout
            for number, line in enumerate(generator.stdout):
                file.write(line if number % 100 else b'{"readers": ["%s"], %s' % (READER.encode(), line[1:]))
        if generator.returncode:
            sys.exit(f"Could not generate the corpus with {GENERATOR}.")
        draft.rename(self.path)

    def sessions(self) -> Iterator[Session]:
        return (session for batch in self.batches() for session in batch)

    def batches(self) -> Iterator[list[Session]]:
        with self.path.open("rb") as file:
            while lines := file.readlines(BATCH_BYTES):
                yield [_DECODER.decode(line) for line in lines]

    def messages(self, count: int) -> list[Message]:
        """The first messages, repeated if there are too few."""
        found = list(islice((message for session in self.sessions() for message in session.messages), count))
        return [found[index % len(found)] for index in range(count)]

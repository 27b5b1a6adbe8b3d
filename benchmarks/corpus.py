"""The generated sessions that every system is loaded with, and who may read them."""

import gzip
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import orjson
from pydantic import TypeAdapter

CORPORA = Path(__file__).resolve().parents[2] / "shared/data/corpora"
OWNER, READER = "ada", "bob"
MEMBERS = {OWNER: "reads everything", READER: "reads 1%"}
BATCH_BYTES = 4 * 1024 * 1024

SHARES = {
    "chat": {"sgd": 88, "realpersonachat-ja": 8, "tau-airline": 2, "kdconv-zh": 1, "aider-swebench": 1},
    "agent": {"aider-swebench": 1},
}
CUSTOMERS, MODELS = 500, 7
_YEAR = range(1_767_225_600_000, 1_798_761_600_000)


@dataclass(slots=True)
class Message:
    role: str
    content: str
    name: str | None = None


@dataclass(slots=True)
class Session:
    id: str
    startedAt: int
    modelId: str
    messages: list[Message]
    readers: list[str] = field(default_factory=list)

    @property
    def number(self) -> int:
        return int(self.id.rpartition("-")[2])

    @property
    def audience(self) -> list[str]:
        return [OWNER, *self.readers]


_SESSION = TypeAdapter(Session)


@dataclass(frozen=True)
class Corpus:
    kind: str
    size: int
    path: Path

    def generate(self, corpora: Path) -> None:
        """Draw real conversations. They repeat, so each also gets a word such as `ref977`, for a long tail."""
        rng, shares, draft = random.Random(1), SHARES[self.kind], self.path.with_suffix(".draft")
        real = {name: _conversations(corpora / f"{name}.jsonl.gz") for name in shares}
        with draft.open("wb") as file:
            for number, name in enumerate(rng.choices(list(shares), list(shares.values()), k=self.size)):
                # An agent's log is several real ones in a row, of 50 KB to 5 MB in all.
                size = min(50_000 * rng.paretovariate(0.8), 5e6) if self.kind == "agent" else 1
                messages: list[dict[str, str]] = []
                while size > 0:
                    messages += (drawn := rng.choice(real[name]))
                    size -= sum(len(message["content"]) for message in drawn)
                at, reference = rng.randrange(len(messages)), int(rng.paretovariate(0.3)) % 10**6
                messages[at] = messages[at] | {"content": f"{messages[at]['content']} ref{reference}"}
                described = {
                    "id": f"{self.kind}-{number}",
                    "startedAt": rng.choice(_YEAR),
                    "modelId": f"model-{number % MODELS}",
                    "metadata": {"customer": f"c{rng.randrange(CUSTOMERS)}", "region": rng.choice(["eu", "us"])},
                    "tags": ["even"] * (number % 2 == 0),
                    "readers": [READER] * (number % 100 == 0),
                }
                file.write(orjson.dumps(described | {"messages": messages}) + b"\n")
        draft.rename(self.path)

    def sessions(self) -> Iterator[Session]:
        return (session for batch in self.batches() for session in batch)

    def batches(self) -> Iterator[list[Session]]:
        with self.path.open("rb") as file:
            while lines := file.readlines(BATCH_BYTES):
                yield list(map(_SESSION.validate_json, lines))

    def messages(self, count: int) -> list[Message]:
        """The first messages, repeated if there are too few."""
        found = list(islice((message for session in self.sessions() for message in session.messages), count))
        return [found[index % len(found)] for index in range(count)]


def _conversations(file: Path) -> list[list[dict[str, str]]]:
    with gzip.open(file) as lines:
        return [orjson.loads(line)["messages"] for line in lines]

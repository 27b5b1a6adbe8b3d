"""Writes, and how soon they are searchable."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count, cycle
from queue import SimpleQueue

from benchmarks import ours, report
from benchmarks.bench import Bench
from benchmarks.corpus import OWNER, READER, Message
from benchmarks.timing import interleave, timed
from tests.otel import exports

WRITERS = 10
MESSAGES_A_SESSION = 20
LONG_BYTES = 20_000_000


def publish_steadily(bench: Bench) -> None:
    """Publish until searchable, at a steady rate."""
    warm_up = 2 * bench.options.rate
    messages = bench.corpus.messages(warm_up + bench.options.rate * bench.options.seconds)
    acknowledged: SimpleQueue[tuple[int, float, int, float]] = SimpleQueue()
    samples: dict[str, list[float]] = {"Until acknowledged": [], "Until searchable": []}
    with bench.backscroll.scratch() as project, ThreadPoolExecutor(WRITERS) as threads:
        start = time.perf_counter() + 0.1

        def write(writer: int) -> None:
            """Times run from when a message is due, so a server that falls behind is charged for the wait."""
            connection = project.connect()
            for sent, index in enumerate(range(writer, len(messages), WRITERS)):
                due = start + index / bench.options.rate
                time.sleep(max(0, due - time.perf_counter()))
                session, position = divmod(sent, MESSAGES_A_SESSION)
                answer = ours.publish(connection, f"{writer}-{session}", position + 1, [messages[index]])
                acknowledged.put((index, due, answer.json()["sequence"], time.perf_counter()))

        writers = [threads.submit(write, writer) for writer in range(WRITERS)]
        # Another member watches, since a member's search waits for all of their own writes.
        watcher, ceiling, seen = project.connect(READER), 0, 0.0
        try:
            for _ in messages:
                index, due, sequence, answered = acknowledged.get(timeout=60)
                if sequence > ceiling:
                    page = ours.search(watcher, "please", limit=1, minSequence=sequence).json()
                    ceiling, seen = page["snapshot"]["ceiling"], time.perf_counter()
                if index >= warm_up:
                    samples["Until acknowledged"].append(answered - due)
                    samples["Until searchable"].append(seen - due)
        finally:
            for writer in writers:
                writer.result()
    title = f"Publishing {bench.options.rate} messages a second, one a request"
    report.latencies(title, samples, "Target: searchable within 300 ms at p99.", compared=False)


def append(bench: Bench) -> None:
    """An append to a 20 MB session against one to a short session, until searchable."""
    sessions = {"A short session": bench.corpus.messages(10), "A 20 MB session": _messages_of_size(bench, LONG_BYTES)}
    with bench.backscroll.scratch() as project:
        for name, messages in sessions.items():
            project.retain(name, messages)
        connection, words = project.connect(), (f"appended{number}" for number in count())
        positions = {name: count(len(messages) + 1) for name, messages in sessions.items()}

        def until_found(name: str) -> float:
            word = next(words)
            sent = ours.publish(connection, name, next(positions[name]), [Message("user", f"One more line, {word}.")])
            found = ours.search(connection, word, minSequence=sent.json()["sequence"])
            assert [item["chatSessionId"] for item in found.json()["items"]] == [name]
            return sent.seconds + found.seconds

        samples = interleave({name: partial(until_found, name) for name in sessions}, bench.options.rounds)
    report.latencies("An append, until a search finds it", samples, "Target: 2× or less.")


def changes(bench: Bench) -> None:
    """Notes, patches, redactions and deletions, on short sessions and on a 20 MB one."""
    messages, numbers = bench.corpus.messages(20), count()
    with bench.backscroll.scratch() as project:
        connection = project.connect()
        short, long = project.retain("short", messages), project.retain("long", _messages_of_size(bench, LONG_BYTES))

        def call(method: str, path: str, body: object = None) -> float:
            return connection.request(method, f"/sessions/{path}", body).checked().seconds

        def note(session_id: str) -> float:
            return call("POST", f"{session_id}/notes", {"note": "Look again", "clientRequestId": str(next(numbers))})

        def patch(session_id: str) -> float:
            return call("PATCH", session_id, {"title": f"Title {next(numbers)}"})

        def delete() -> float:
            return call("DELETE", ours.publish(connection, str(next(numbers)), 1, messages).json()["sessions"][0]["id"])

        cases = {
            "Note, short": partial(note, short),
            "Note, 20 MB": partial(note, long),
            "Patch, short": partial(patch, short),
            "Patch, 20 MB": partial(patch, long),
            "Delete, short": delete,
            "Redact a message, 20 MB": lambda: call("POST", f"{long}/redactions", {"position": 1 + next(numbers)}),
            "Scan for a text to redact, 20 MB": partial(call, "POST", f"{long}/redactions", {"text": "no such text"}),
            "List the matches, 20 MB": partial(call, "GET", f"{long}/matches?q=walrus"),
        }
        samples = interleave(cases, bench.options.rounds // 4 + 1) | {"Delete, 20 MB": [call("DELETE", long)]}
    report.latencies("Changes to one session", samples, compared=False)


def spans(bench: Bench) -> None:
    """OTLP spans a second, and a span's cost in a short and in a long conversation."""
    texts = [one.content[:300] for one in bench.corpus.messages(5_000)]

    def calls(name: str, count: int) -> list[exports.Call]:
        """Each call repeats the last ten messages."""
        turns = [f"{'uA'[index % 2]} {name} {index} {texts[index % len(texts)]}" for index in range(2 * count)]
        return exports.conversation(turns, window=9, conversation=name)

    def encoded(batch: list[exports.Call]) -> bytes:
        return exports.as_protobuf(exports.requests([exports.genai_on_span(call)[0] for call in batch])[0][1])

    with bench.backscroll.scratch() as project:
        headers = {"authorization": f"Bearer {project.keys[OWNER]}", "content-type": "application/x-protobuf"}

        def send(body: bytes) -> float:
            return timed(
                lambda: bench.backscroll.http.post("/v1/traces", content=body, headers=headers).raise_for_status()
            )

        by_turn = [
            call for turn in zip(*(calls(f"c{number}", 10) for number in range(1_000)), strict=True) for call in turn
        ]
        rate = len(by_turn) / sum(map(send, [encoded(by_turn[at : at + 500]) for at in range(0, len(by_turn), 500)]))
        short, long = calls("short", 60), calls("long", 5_060)
        for at in range(0, 5_000, 500):
            send(encoded(long[at : at + 500]))
        bodies = {"Up to 60 calls before it": map(encoded, ([one] for one in short))}
        bodies["5,000 calls before it"] = map(encoded, ([one] for one in long[5_000:]))
        samples = interleave({name: lambda each=each: send(next(each)) for name, each in bodies.items()}, 48)
    report.latencies("One span", samples, f"In batches of 500: {rate:,.0f} spans a second. Target: 1,000.")


def _messages_of_size(bench: Bench, size: int) -> list[Message]:
    messages: list[Message] = []
    for message in cycle(bench.corpus.messages(10_000)):
        messages.append(message)
        if (size := size - len(message.content.encode())) <= 0:
            break
    return messages

"""Reading sessions, through REST and through MCP."""

import random
from functools import partial
from itertools import cycle

from benchmarks import ours, report
from benchmarks.bench import Bench
from benchmarks.connection import Answer, Connection
from benchmarks.corpus import OWNER, Message
from benchmarks.memory import peak_megabytes
from benchmarks.timing import interleave

PAGE = 50
LONG = 50_000
TOOL_PAGE = 10
OVERSIZED_MESSAGES, OVERSIZED_BYTES = 200, 250_000


def reads(bench: Bench) -> None:
    """Pages of a 50,000-message session against a 50-message one."""
    # The long session repeats the short one, so that every page holds the same text.
    messages = [Message(one.role, one.content[:1_000], one.name) for one in bench.corpus.messages(PAGE)]
    with bench.backscroll.scratch() as project:
        short, long = project.retain("short", messages), project.retain("long", messages * (LONG // PAGE))
        connection = project.connect()

        def read(session_id: str, position: int) -> float:
            answer = connection.get(f"/sessions/{session_id}", position=position)
            assert len(answer.json()["events"]) == PAGE
            return answer.seconds

        cases = {
            f"{PAGE} messages": partial(read, short, 1),
            f"{LONG:,} messages, the start": partial(read, long, 1),
            f"{LONG:,} messages, the middle": lambda: read(long, LONG // 2 + rng.randrange(-1_000, 1_000)),
            f"{LONG:,} messages, the end": partial(read, long, LONG - PAGE + 1),
        }
        rng = random.Random(bench.options.seed)
        report.latencies("A page of 50 events", interleave(cases, bench.options.rounds), "Target: 1.5× or less.")


def mcp(bench: Bench) -> None:
    """MCP against REST, for the same search and the same read."""
    project = bench.backscroll.loaded
    rest, tools = project.connect(), Connection(project.url, project.keys[OWNER])
    # Each side draws the same queries, and reads the same sessions.
    asked = {side: bench.queries().mixed() for side in ("REST", "MCP")}
    searches = {
        "REST": lambda: ours.search(rest, next(asked["REST"]).q, limit=TOOL_PAGE).checked().seconds,
        "MCP": lambda: _succeeded(_call(tools, "search", query=next(asked["MCP"]).q, limit=TOOL_PAGE)),
    }
    target = "Target: 1.5× or less."
    report.latencies(f"A search for {TOOL_PAGE} sessions", interleave(searches, bench.options.rounds * 2), target)

    listed = [item["id"] for item in rest.get("/sessions", limit=100).json()["items"]]
    fitting = [one for one in listed if not _failed(_call(tools, "get", id=one, limit=TOOL_PAGE))]
    ids = {side: cycle(fitting) for side in asked}
    gets = {
        "REST": lambda: rest.get(f"/sessions/{next(ids['REST'])}", limit=TOOL_PAGE).checked().seconds,
        "MCP": lambda: _succeeded(_call(tools, "get", id=next(ids["MCP"]), limit=TOOL_PAGE)),
    }
    report.latencies(f"A read of {TOOL_PAGE} events", interleave(gets, bench.options.rounds * 2), target)


def oversized(bench: Bench) -> None:
    """The time and memory of refusing an MCP get that does not fit."""
    backscroll = bench.backscroll
    text = " ".join(message.content for message in bench.corpus.messages(10_000))[:OVERSIZED_BYTES]
    with backscroll.scratch() as project:
        small = project.retain("small", [Message("user", text[:1_000])])
        huge = project.retain("huge", [Message("tool", text)] * OVERSIZED_MESSAGES)
        bench.note_server_peaks("oversized")
        backscroll.api.stop()  # A new process has no earlier peak to hide behind.
        backscroll.api.start()
        backscroll.wait_until_ready()
        tools = Connection(project.url, project.keys[OWNER])

        def refused() -> float:
            answer = _call(tools, "get", id=huge, limit=OVERSIZED_MESSAGES)
            assert _failed(answer) and b"VALIDATION_ERROR" in answer.body, answer.body[:500]
            return answer.seconds

        samples = interleave({"One short message": lambda: _succeeded(_call(tools, "get", id=small))}, 20)
        before = peak_megabytes(backscroll.api.pid)
        samples |= interleave({"A page of 50 MB, refused": refused}, 20)
        growth = peak_megabytes(backscroll.api.pid) - before
        report.latencies("An oversized MCP get", samples, f"The API's peak memory grew by {growth:.1f} MB.")


def _call(connection: Connection, tool: str, **arguments: object) -> Answer:
    call = {"name": tool, "arguments": {"kind": "session"} | arguments}
    return connection.request("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})


def _failed(answer: Answer) -> bool:
    return bool(answer.json()["result"].get("isError"))


def _succeeded(answer: Answer) -> float:
    assert not _failed(answer), answer.body[:500]
    return answer.seconds

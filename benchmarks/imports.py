"""Measures `backscroll import`: peak memory on huge files, each format against the native one, and importing again.

    python -m benchmarks.imports [--scale 0.05]

It generates its inputs and imports each into a new project. With BACKSCROLL_URL it uses that server, and makes its keys
through the server settings of the environment; the projects stay there. Without it, it starts one as the tests do.
"""

import argparse
import csv
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from typing import Any

import psutil

from tests import harness

MEGABYTE = 1_000_000
TEXT_MEGABYTES = 40
EXPORT_MEGABYTES = 600
LOG_MEGABYTES = 150
# The targets.
MEMORY_MEGABYTES = 300
SLOWDOWN = 2
AGAIN = 1 / 5

_START = 1_770_000_000
_COMMAND = [sys.executable, "-m", "backscroll"]

Turn = tuple[str, str]
Conversation = tuple[str, list[Turn]]
Record = dict[str, Any]


def conversations() -> Iterator[Conversation]:
    """Without end, and the same each time: short questions and longer answers, in words of Zipf's frequencies."""
    rng = random.Random(6)
    words = ["".join(rng.choices("etaoinshrdlucmfwypé", k=rng.randint(2, 9))) for _ in range(30_000)]
    text = rng.choices(words, cum_weights=list(accumulate(1 / rank for rank in range(1, len(words) + 1))), k=10**6)

    def passage(longest: int) -> str:
        start = rng.randrange(len(text) - longest)
        return " ".join(text[start : start + rng.randint(3, longest)])

    while True:
        exchanges = [(("user", passage(50)), ("assistant", passage(250))) for _ in range(rng.randint(2, 30))]
        yield str(uuid.UUID(int=rng.getrandbits(128))), [turn for exchange in exchanges for turn in exchange]


def _iso(index: int) -> str:
    return datetime.fromtimestamp(_START + index, UTC).isoformat()


def native(id: str, turns: list[Turn]) -> Iterator[Record]:
    yield {"id": id, "messages": [{"role": r, "content": text, "at": _iso(i)} for i, (r, text) in enumerate(turns)]}


def chatgpt(id: str, turns: list[Turn]) -> Iterator[Record]:
    mapping = {
        f"{id}-{i}": {
            "id": f"{id}-{i}",
            "parent": f"{id}-{i - 1}" if i else None,
            "children": [f"{id}-{i + 1}"],
            "message": {
                "id": f"{id}-{i}",
                "author": {"role": role, "name": None, "metadata": {}},
                "create_time": _START + i + 0.123456,
                "update_time": None,
                "content": {"content_type": "text", "parts": [text]},
                "status": "finished_successfully",
                "end_turn": True,
                "weight": 1.0,
                "metadata": {"model_slug": "gpt-4o", "request_id": id, "citations": [], "message_type": None},
                "recipient": "all",
            },
        }
        for i, (role, text) in enumerate(turns)
    }
    yield {"title": id, "create_time": _START, "mapping": mapping, "current_node": next(reversed(mapping)), "id": id}


def claude_ai(id: str, turns: list[Turn]) -> Iterator[Record]:
    messages = [
        {
            "uuid": f"{id}-{i}",
            "text": text,
            "content": [{"type": "text", "text": text, "start_timestamp": _iso(i), "citations": []}],
            "sender": "human" if role == "user" else role,
            "created_at": _iso(i),
            "attachments": [],
        }
        for i, (role, text) in enumerate(turns)
    ]
    yield {"uuid": id, "name": id, "created_at": _iso(0), "chat_messages": messages}


def claude_code(id: str, turns: list[Turn]) -> Iterator[Record]:
    for i, (role, text) in enumerate(turns):
        message: Record = {"role": role, "content": [{"type": "text", "text": text}]}
        if role == "assistant":
            message |= {"id": f"{id}-{i}", "model": "claude", "usage": {"input_tokens": 900, "output_tokens": 90}}
        line = {"parentUuid": f"{id}-{i - 1}", "isSidechain": False, "cwd": "/srv/app", "sessionId": id, "type": role}
        yield line | {"message": message, "uuid": f"{id}-{i}", "timestamp": _iso(i)}


def one_claude_code_session(id: str, turns: list[Turn]) -> Iterator[Record]:
    return (line | {"sessionId": "endless"} for line in claude_code(id, turns))


def codex(id: str, turns: list[Turn]) -> Iterator[Record]:
    yield {"timestamp": _iso(0), "type": "session_meta", "payload": {"id": id}}
    for i, (role, text) in enumerate(turns):
        block, event = ("input_text", "user_message") if role == "user" else ("output_text", "agent_message")
        item = {"type": "message", "role": role, "content": [{"type": block, "text": text}]}
        yield {"timestamp": _iso(i), "type": "response_item", "payload": item}
        yield {"timestamp": _iso(i), "type": "event_msg", "payload": {"type": event, "message": text}}


def openai(id: str, turns: list[Turn]) -> Iterator[Record]:
    yield {"messages": [{"role": role, "content": text} for role, text in turns]}


def anthropic(id: str, turns: list[Turn]) -> Iterator[Record]:
    yield {"system": "", "messages": [{"role": r, "content": [{"type": "text", "text": text}]} for r, text in turns]}


def sharegpt(id: str, turns: list[Turn]) -> Iterator[Record]:
    yield {"id": id, "conversations": [{"from": "human" if r == "user" else "gpt", "value": v} for r, v in turns]}


def gemini(id: str, turns: list[Turn]) -> Iterator[Record]:
    yield {"sessionId": id, "projectHash": id, "startTime": _iso(0)}
    for i, (role, text) in enumerate(turns):
        yield {"id": str(i), "type": "user" if role == "user" else "gemini", "content": text, "timestamp": _iso(i)}


def copilot(id: str, turns: list[Turn]) -> Iterator[Record]:
    yield {"type": "session.start", "timestamp": _iso(0), "data": {"sessionId": id}}
    yield from (
        {"type": f"{r}.message", "timestamp": _iso(i), "data": {"content": t}} for i, (r, t) in enumerate(turns)
    )


def cursor(id: str, turns: list[Turn]) -> Iterator[Record]:
    return ({"sessionId": id, "role": r, "message": {"content": [{"type": "text", "text": t}]}} for r, t in turns)


def opencode(id: str, turns: list[Turn]) -> Iterator[Record]:
    times = {"created": _START * 1000, "completed": _START * 1000}
    messages = [{"info": {"role": r, "time": times}, "parts": [{"type": "text", "text": t}]} for r, t in turns]
    yield {"info": {"id": id, "projectID": id, "time": times}, "messages": messages}


def open_webui(id: str, turns: list[Turn]) -> Iterator[Record]:
    tree = {
        str(i): {"parentId": str(i - 1), "role": r, "content": t, "timestamp": _START + i}
        for i, (r, t) in enumerate(turns)
    }
    yield {"id": id, "chat": {"history": {"messages": tree}, "messages": list(tree.values())}}


def librechat(id: str, turns: list[Turn]) -> Iterator[Record]:
    said = [{"messageId": str(i), "isCreatedByUser": r == "user", "text": t} for i, (r, t) in enumerate(turns)]
    yield {"conversationId": id, "messages": said}


def as_aider(path: Path, records: Iterable[Record]) -> None:
    with path.open("w", encoding="utf-8") as file:
        for record in records:
            file.write("\n# aider chat started at 2026-03-01 12:00:00\n")
            for one in record["messages"]:
                file.write(f"\n#### {one['content']}  \n" if one["role"] == "user" else f"\n{one['content']}\n")


def table(id: str, turns: list[Turn]) -> Iterator[Record]:
    return ({"session": id, "role": r, "content": text, "time": _iso(i)} for i, (r, text) in enumerate(turns))


def as_lines(path: Path, records: Iterable[Record]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def as_array(path: Path, records: Iterable[Record]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(("," if index else "[") + json.dumps(record) for index, record in enumerate(records))
        file.write("]")


def as_csv(path: Path, records: Iterable[Record]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, ["session", "role", "content", "time"])
        writer.writeheader()
        writer.writerows(records)


def as_files(path: Path, records: Iterable[Record]) -> None:
    """A file a session, as agents keep their logs."""
    path.mkdir()
    sessions: dict[str, list[Record]] = {}
    id = ""
    for record in records:
        id = (
            record.get("sessionId")
            or record.get("payload", {}).get("id")
            or record.get("data", {}).get("sessionId")
            or id
        )
        sessions.setdefault(id, []).append(record)
    for id, lines in sessions.items():
        as_lines(path / f"{id}.jsonl", lines)


@dataclass
class Case:
    """An input. It is complete at `text` megabytes of message text or at `size` megabytes of file."""

    name: str
    shape: Callable[[str, list[Turn]], Iterator[Record]]
    write: Callable[[Path, Iterable[Record]], None]
    text: float = float("inf")
    size: float = float("inf")

    def generate(self, path: Path, scale: float) -> float:
        """Returns the megabytes of text."""
        text = 0.0

        def records() -> Iterator[Record]:
            nonlocal text
            for id, turns in conversations():
                if text >= self.text * scale or path.stat().st_size / MEGABYTE >= self.size * scale:
                    return
                text += sum(len(content.encode()) for _, content in turns) / MEGABYTE
                yield from self.shape(id, turns)

        self.write(path, records())
        return text


CASES = [
    Case("native", native, as_lines, text=TEXT_MEGABYTES),
    Case("chatgpt", chatgpt, as_array, text=TEXT_MEGABYTES),
    Case("claude-ai", claude_ai, as_array, text=TEXT_MEGABYTES),
    Case("claude-code", claude_code, as_files, text=TEXT_MEGABYTES),
    Case("codex", codex, as_files, text=TEXT_MEGABYTES),
    Case("gemini-cli", gemini, as_files, text=TEXT_MEGABYTES),
    Case("copilot-cli", copilot, as_files, text=TEXT_MEGABYTES),
    Case("cursor", cursor, as_files, text=TEXT_MEGABYTES),
    Case("opencode", opencode, as_lines, text=TEXT_MEGABYTES),
    Case("aider", native, as_aider, text=TEXT_MEGABYTES),
    Case("open-webui", open_webui, as_array, text=TEXT_MEGABYTES),
    Case("librechat", librechat, as_lines, text=TEXT_MEGABYTES),
    Case("openai", openai, as_lines, text=TEXT_MEGABYTES),
    Case("anthropic", anthropic, as_lines, text=TEXT_MEGABYTES),
    Case("sharegpt", sharegpt, as_array, text=TEXT_MEGABYTES),
    Case("csv", table, as_csv, text=TEXT_MEGABYTES),
    Case("huge-export", chatgpt, as_array, size=EXPORT_MEGABYTES),
    Case("huge-log", one_claude_code_session, as_lines, size=LOG_MEGABYTES),
]


def run_import(path: Path, environment: dict[str, str], *options: str) -> tuple[float, float]:
    """The seconds until the sessions are searchable, and the command's peak megabytes of memory."""
    environment = environment | {"BACKSCROLL_DATA": str(path.parent / "data")}
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([*_COMMAND, "import", *options, str(path)], env=environment, stdout=subprocess.DEVNULL)
    # Sampled, since the peak that the kernel keeps for a child includes this process's memory at the fork.
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.005)
    if process.returncode:
        sys.exit(f"The import of {path.name} failed.")
    return time.perf_counter() - started, peak / MEGABYTE


def in_new_project(server: dict[str, str]) -> dict[str, str]:
    arguments = ["admin", "key", "--project", f"imports-{uuid.uuid4().hex[:8]}", "--member", "benchmark"]
    key = subprocess.run([*_COMMAND, *arguments], env=server, check=True, stdout=subprocess.PIPE, text=True).stdout
    return server | {"BACKSCROLL_KEY": key.strip()}


@contextmanager
def running_server() -> Iterator[dict[str, str]]:
    if "BACKSCROLL_URL" in os.environ:
        yield dict(os.environ)
        return
    with (
        tempfile.TemporaryDirectory() as folder,
        harness.servers(Path(folder)) as urls,
        harness.Installation(*urls, Path(folder, "installation")) as installation,
    ):
        yield installation.env | {"BACKSCROLL_URL": installation.url}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="the size of the inputs, as a share of the full size")
    parser.add_argument("--only", nargs="+", choices=[case.name for case in CASES], help="these inputs, and native")
    arguments = parser.parse_args()

    print("| Input | File MB | Text MB | First s | s per text MB | Against native ", end="")
    print("| Again s | Of first | With --recheck s | Peak MB |")
    print("|---" * 10 + "|")
    misses, native_pace = [], 0.0
    with running_server() as server:
        for case in CASES:
            if arguments.only and case.name not in ("native", *arguments.only):
                continue
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, case.name)
                text = case.generate(path, arguments.scale)
                size = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file()) / MEGABYTE
                if not native_pace:
                    # The engine compiles its code as it runs, which would slow the yardstick alone.
                    run_import(path, in_new_project(server))
                environment = in_new_project(server)
                (first, first_peak), (again, again_peak) = run_import(path, environment), run_import(path, environment)
                recheck, recheck_peak = run_import(path, environment, "--recheck")
            pace, peak = first / text, max(first_peak, again_peak, recheck_peak)
            native_pace = native_pace or pace
            print(
                f"| {case.name} | {size:.0f} | {text:.0f} | {first:.1f} | {pace:.3f} | {pace / native_pace:.2f} "
                f"| {again:.1f} | {again / first:.2f} | {recheck:.1f} | {peak:.0f} |",
                flush=True,
            )
            targets = {
                "memory": peak < MEMORY_MEGABYTES,
                "speed": pace <= SLOWDOWN * native_pace,
                "importing again": again <= AGAIN * first,
            }
            misses += [f"{case.name} ({target})" for target, met in targets.items() if not met]
    print(f"\nMissed: {', '.join(misses)}." if misses else "\nAll targets are met.")


if __name__ == "__main__":
    main()

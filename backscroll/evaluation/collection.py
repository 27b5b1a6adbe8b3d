"""The files of an evaluation: a collection's queries and judgements, and TREC runs."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from backscroll.errors import ExitCode, Problem
from service.wire import limits

# The chatSessionIds that each query found, the best first.
Run = dict[str, list[str]]
# The grade of each judged session, for each query.
Judgements = dict[str, dict[str, int]]

_GRADE = re.compile(r"-?[0-9]{1,3}")


class BadFile(Problem):
    def __init__(self, place: Path | str, fault: str) -> None:
        super().__init__(f"{place}: {fault}", ExitCode.BAD_INPUT)


@dataclass(frozen=True)
class Collection:
    sessions: Path
    queries: dict[str, str]
    judgements: Judgements


def read_collection(folder: Path) -> Collection:
    """The collection in a folder. Judgements of queries that it does not list are left out."""
    sessions = [path for path in (folder / "sessions.jsonl", folder / "sessions.jsonl.gz") if path.is_file()]
    if len(sessions) != 1:
        raise BadFile(folder, "a collection holds either sessions.jsonl or sessions.jsonl.gz.")
    queries = _read_queries(folder / "queries.tsv")
    judgements = {id: grades for id, grades in _read_judgements(folder / "qrels.txt").items() if id in queries}
    if not judgements:
        raise BadFile(folder / "qrels.txt", "it judges none of the queries in queries.tsv.")
    return Collection(sessions[0], queries, judgements)


def read_run(path: Path) -> Run:
    scores: dict[str, dict[str, float]] = {}
    for place, line in _lines(path):
        try:
            query, _, session, _, number, _ = line.split()
            score = float(number)
        except ValueError:
            score = math.nan
        if math.isnan(score):
            raise BadFile(place, "expected a line of a TREC run: QUERY Q0 SESSION RANK SCORE TAG.")
        scores.setdefault(query, {})[session] = score
    # trec_eval's order: by score, ties by descending id, and the rank column ignored.
    return {query: sorted(found, key=lambda id: (found[id], id), reverse=True) for query, found in scores.items()}


def write_run(path: Path, run: Run) -> None:
    """The API gives no scores, so the score column only restates the order."""
    lines = (
        f"{query} Q0 {_without_blanks(session)} {rank} {len(found) - rank + 1} backscroll\n"
        for query, found in run.items()
        for rank, session in enumerate(found, 1)
    )
    try:
        path.write_text("".join(lines), encoding="utf-8")
    except OSError as error:
        raise BadFile(path, f"{error.strerror}.") from error


def _without_blanks(session: str) -> str:
    return re.sub(r"\s", lambda blank: quote(blank[0]), session)


def _read_queries(path: Path) -> dict[str, str]:
    queries: dict[str, str] = {}
    for place, line in _lines(path):
        id, _, text = (part.strip() for part in line.partition("\t"))
        if len(id.split()) != 1 or not text:
            raise BadFile(place, "expected a query id, a tab and the query.")
        if id in queries:
            raise BadFile(place, f"query {id} is listed twice.")
        if len(text.encode()) > limits.QUERY_BYTES:
            raise BadFile(place, f"the query is over {limits.QUERY_BYTES // 1024} KB.")
        queries[id] = text
    return queries


def _read_judgements(path: Path) -> Judgements:
    judgements: Judgements = {}
    for place, line in _lines(path):
        fields = line.split()
        if len(fields) != 4 or not _GRADE.fullmatch(fields[3]):
            raise BadFile(place, "expected QUERY 0 SESSION GRADE, the grade a whole number below 1000.")
        query, _, session, grade = fields
        if judgements.setdefault(query, {}).setdefault(session, int(grade)) != int(grade):
            raise BadFile(place, f"{session} already has another grade for query {query}.")
    return judgements


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after its place as FILE:LINE."""
    try:
        lines = path.read_bytes().splitlines()
    except OSError as error:
        raise BadFile(path, f"{error.strerror}.") from error
    for number, raw in enumerate(lines, 1):
        try:
            line = raw.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise BadFile(f"{path}:{number}", "this is not UTF-8.") from error
        if line.strip():
            yield f"{path}:{number}", line

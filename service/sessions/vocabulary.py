"""The two spellings of source types and parent references. Storage and cursors know only the first."""

from typing import Literal

from service.errors import Invalid
from service.wire.common import GoalRunRef, JourneyRunRef, ParentRef, ScenarioRef, SourceType, StudyRef

HEADER = "x-mcpjam-api-vocabulary"

Vocabulary = Literal[1, 2]


def choose(header: str | None) -> Vocabulary:
    if header not in (None, "1", "2"):
        raise Invalid(HEADER, "expected 1 or 2")
    return 2 if header == "2" else 1


def stored_source_type(source_type: SourceType, vocabulary: Vocabulary, field: str) -> SourceType:
    if source_type != "study":
        return source_type
    _require_second(vocabulary, field, "study", "scenario")
    return "scenario"


def stored_parent(parent: ParentRef, vocabulary: Vocabulary, field: str) -> ParentRef:
    if isinstance(parent, StudyRef):
        _require_second(vocabulary, field, "study", "scenario")
        return ScenarioRef(kind="scenario", scenario_id=parent.study_id, label=parent.label)
    if isinstance(parent, GoalRunRef):
        _require_second(vocabulary, field, "goalRun", "journeyRun")
        return JourneyRunRef(
            kind="journeyRun", journey_run_id=parent.goal_run_id, journey_ref_id=parent.goal_ref_id, label=parent.label
        )
    return parent


def spelled_source_type(source_type: SourceType, vocabulary: Vocabulary) -> SourceType:
    return "study" if vocabulary == 2 and source_type == "scenario" else source_type


def spelled_parent(parent: ParentRef, vocabulary: Vocabulary) -> ParentRef:
    if vocabulary == 2 and isinstance(parent, ScenarioRef):
        return StudyRef(kind="study", study_id=parent.scenario_id, label=parent.label)
    if vocabulary == 2 and isinstance(parent, JourneyRunRef):
        return GoalRunRef(
            kind="goalRun", goal_run_id=parent.journey_run_id, goal_ref_id=parent.journey_ref_id, label=parent.label
        )
    return parent


def _require_second(vocabulary: Vocabulary, field: str, second: str, first: str) -> None:
    if vocabulary == 1:
        raise Invalid(field, f"`{second}` belongs to vocabulary 2. Write `{first}`, or send `{HEADER}: 2`")

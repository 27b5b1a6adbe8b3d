"""The values that both requests and answers hold."""

from typing import Annotated, Any, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from service.structs import limits

Role = Literal["user", "assistant", "tool", "system"]
SourceType = Literal["direct", "scenario", "study", "eval", "swarm"]
Status = Literal["active", "archived"]
Visibility = Literal["private", "project"]
Scope = Literal["titles", "transcripts"]
MatchMode = Literal["all", "any", "fuzzy"]

Name = Annotated[str, Meta(min_length=1, max_length=limits.NAME_LENGTH)]
Title = Annotated[str, Meta(max_length=limits.TITLE_LENGTH)]
Tokens = Annotated[int, Meta(ge=0, le=2**31 - 1)]


class Input(Struct, rename="camel", forbid_unknown_fields=True, omit_defaults=True):
    """Something that a caller sends. An unknown field is refused, never dropped."""


class Evidence(Input):
    label: Annotated[str, Meta(max_length=limits.EVIDENCE_LENGTH)]
    locator: Annotated[str, Meta(max_length=limits.EVIDENCE_LENGTH)]


class Usage(Input):
    input_tokens: Tokens | None = None
    output_tokens: Tokens | None = None


class Context(Input):
    """What the source states about a conversation. It grants nothing."""

    participants: Any | UnsetType = UNSET
    link_decisions: Any | UnsetType = UNSET
    approvals: Any | UnsetType = UNSET


class _Parent(Input, tag_field="kind", omit_defaults=False):
    pass


class ScenarioRef(_Parent, tag="scenario"):
    scenario_id: Name
    label: Title | None = None


class StudyRef(_Parent, tag="study"):
    study_id: Name
    label: Title | None = None


class JourneyRunRef(_Parent, tag="journeyRun"):
    journey_run_id: Name
    journey_ref_id: Name | None = None
    label: Title | None = None


class GoalRunRef(_Parent, tag="goalRun"):
    goal_run_id: Name
    goal_ref_id: Name | None = None
    label: Title | None = None


class EvalRunRef(_Parent, tag="evalRun"):
    iteration_id: Name | None = None
    suite_run_id: Name | None = None
    suite_id: Name | None = None
    label: Title | None = None


ParentRef = ScenarioRef | StudyRef | JourneyRunRef | GoalRunRef | EvalRunRef

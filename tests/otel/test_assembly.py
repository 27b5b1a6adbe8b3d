"""Which sessions a set of calls makes. Nothing here needs a server."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from service.otel import conventions, otlp
from service.otel.assembly import Assembly
from service.otel.calls import calls_in
from service.otel.spans import merge_into
from tests.otel.exports import CONVENTIONS, Call, as_protobuf, conversation, genai_on_span, requests

TURNS = ["u1", "A1", "u2", "A2", "u3", "A3"]


def spans_of(records):
    spans = {}
    for path, body in requests(records):
        export = conventions.read(as_protobuf(body), otlp.TRACES if "traces" in path else otlp.LOGS)
        assert not export.rejections
        merge_into(spans, export.spans.values())
    return spans.values()


def assembled(*deliveries):
    """Each delivery is a list of records that come due together."""
    assembly = Assembly()
    for records in deliveries:
        assembly.take(calls_in(spans_of(records)))
    return list(assembly.transcripts.values())


def texts(*deliveries):
    records = ([record for call in calls for record in genai_on_span(call)] for calls in deliveries)
    return [[message.content for message in one.messages] for one in assembled(*records)]


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from(["yes", "no", "go on"]), st.sampled_from(["A ok", "A done"])), min_size=1),
    st.sampled_from([None, 3, 4, 5]),
    st.sampled_from(["chat", None]),
    st.sampled_from(CONVENTIONS),
    st.data(),
)
def test_each_message_is_kept_once_and_in_order_however_records_are_repeated_shuffled_or_trimmed(
    exchanges, window, name, convention, data
):
    turns = [text for exchange in exchanges for text in exchange]
    records = [record for call in conversation(turns, window=window, conversation=name) for record in convention(call)]
    spans = {}
    for record in data.draw(st.permutations(records + data.draw(st.lists(st.sampled_from(records))))):
        merge_into(spans, spans_of([record]))
    assembly = Assembly()
    assembly.take(calls_in(spans.values()))
    (transcript,) = assembly.transcripts.values()
    assert [message.content for message in transcript.messages] == ["S be kind", *turns]
    assert [message.usage.input_tokens for message in transcript.messages if message.usage] == [10] * len(exchanges)


@pytest.mark.parametrize("name", ["chat", None])
@given(order=st.permutations(range(3)))
def test_with_whole_histories_a_call_may_be_any_amount_late(name, order):
    calls = conversation(TURNS, conversation=name)
    assert texts(*([calls[index]] for index in order)) == [["S be kind", *TURNS]]


def test_a_lost_call_is_filled_in_from_the_next_even_if_every_reply_is_the_same():
    turns = ["u1", "A ok", "u2", "A ok", "u3", "A ok"]
    assert texts(conversation(turns)[::2]) == [["S be kind", *turns]]


@pytest.mark.parametrize("quoted", [[], ["u1"], ["u1", "A1"]])
def test_a_side_call_adds_its_own_words_and_disturbs_nothing(quoted):
    side = Call(2, ["S write a title", *quoted, "title?"], "A Title")
    assert texts([*conversation(TURNS), side]) == [
        ["S be kind", "u1", "A1", "S write a title", "title?", "A Title", *TURNS[2:]]
    ]


def test_a_summary_or_a_shortened_message_does_not_repeat_the_history():
    later = [
        Call(7, ["S so far: three turns", "u4"], "A4"),
        Call(9, ["S so far: three turns", "u4 (cut)", "A4", "u5"], "A5"),
    ]
    assert texts(conversation(TURNS) + later) == [
        ["S be kind", *TURNS, "S so far: three turns", "u4", "A4", "u5", "A5"]
    ]


def test_an_application_that_sends_no_history_keeps_what_its_user_says_twice():
    turns = ["hello", "A1", "yes", "A2", "yes", "A3"]
    assert texts(conversation(turns, window=1)) == [["S be kind", *turns]]


@pytest.mark.parametrize("history", [["u1"], ["u1", "A1", "u2"]])
def test_a_retry_after_an_error_and_a_second_reply_do_not_repeat_the_prompt(history):
    calls = [Call(1, history, None, error="Overloaded"), Call(2, history, "A first"), Call(3, history, "A second")]
    assert texts(calls) == [[*history, "Overloaded", "A first", "A second"]]


def test_unnamed_conversations_that_begin_alike_stay_apart():
    both = [["hi", "A hello", f"{topic}?", f"A {topic}", "thanks", "A bye", f"{topic}!", "A !"] for topic in "xy"]
    calls = [call for turns in both for call in conversation(turns, conversation=None)]
    assert sorted(texts(calls)) == [["S be kind", *turns] for turns in both]


def test_examples_in_a_prompt_join_no_conversations():
    calls = [Call(index, ["2+2", "A 4", f"{index}+1"], f"A {index + 1}", None) for index in range(3)]
    assert len(texts(calls)) == 3


def test_only_a_call_that_plainly_begins_or_continues_is_added_before_it_is_due():
    first, second, third = conversation(TURNS, window=3)
    for calls, added in (([third], 0), ([second, third], 0), ([first, third], 1), ([third, second, first], 3)):
        assembly = Assembly()
        assembly.take(calls_in(spans_of([genai_on_span(call)[0] for call in calls])), is_due=lambda call: False)
        assert sum(len(one.calls) for one in assembly.transcripts.values()) == added


@pytest.mark.parametrize("naming", [{"gen_ai.tool.call.id": "c1"}, {"gen_ai.tool.name": "refund"}])
def test_a_tool_s_result_has_its_name_and_its_failure(naming):
    called = {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": "c1", "name": "refund", "arguments": {"n": 1}}],
    }
    result = {"role": "tool", "parts": [{"type": "tool_call_response", "id": "c1", "response": "Declined"}]}
    asked = {"role": "user", "parts": [{"type": "text", "content": "u1"}]}
    first = Call(1, ["u1"], "A", attributes={"gen_ai.output.messages": [called]})
    run = Call(2, [], None, error="Boom", trace=first.trace).span({"gen_ai.operation.name": "execute_tool"} | naming)
    history = {"gen_ai.input.messages": json.dumps([asked, called, result])}
    second = Call(3, ["u1"], "A sorry", attributes=history, trace=first.trace)
    (transcript,) = assembled([*genai_on_span(first), run, *genai_on_span(second)])
    assert [(one.role, one.content, one.name, one.is_tool_call, one.is_error) for one in transcript.messages[1:3]] == [
        ("assistant", 'refund({"n": 1})', "refund", True, None),
        ("tool", "Declined", "refund", None, True),
    ]


def test_events_that_point_to_no_span_make_calls_too():
    records = [record for call in conversation(TURNS) for record in CONVENTIONS[2](call) if "eventName" in record]
    (transcript,) = assembled([record | {"traceId": "", "spanId": ""} for record in records])
    assert [message.content for message in transcript.messages] == ["S be kind", *TURNS]


ANYTHING = st.recursive(
    st.none() | st.integers(0, 9) | st.sampled_from(["text", "tool_call", "tool_call_response", "tool", "\0", "{"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["role", "parts", "type", "content", "name", "tool_calls", "function"]), inner
        )
    ),
    max_leaves=8,
)


@settings(max_examples=200)
@given(ANYTHING)
def test_messages_of_any_shape_are_read_or_refused(messages):
    call = Call(1, ["u1"], "A1", attributes={"gen_ai.input.messages": json.dumps([messages])})
    ((_, body),) = requests(genai_on_span(call))
    export = conventions.read(body, otlp.TRACES)
    assert len(export.spans) + len(export.rejections) == 1
    assembly = Assembly()
    assembly.take(calls_in(export.spans.values()))
    assert not [
        one for transcript in assembly.transcripts.values() for one in transcript.messages if "\0" in one.content
    ]

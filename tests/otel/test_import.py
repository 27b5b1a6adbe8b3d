"""Importing the collector's file export."""

import pytest

from tests.importers.support import read, write_lines
from tests.otel.exports import CONVENTIONS, conversation, requests, without_content

TURNS = ["u1", "A1", "u2", "A2", "u3", "A3"]


def lines(convention, calls):
    return [body for call in calls for _, body in requests(convention(call))]


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_a_file_gives_a_session_for_each_conversation(tmp_path, convention):
    exported = lines(convention, conversation(TURNS, window=3) + conversation(["x", "A y"], conversation="other"))
    found = read(write_lines(tmp_path / "otlp.json", *reversed(exported), *exported))
    assert not found.errors
    assert {one.chat_session_id: [message.content for message in one.messages] for one in found.sessions} == {
        "chat": ["S be kind", *TURNS],
        "other": ["S be kind", "x", "A y"],
    }
    assert {(one.origin, one.model_id, one.metadata["service"]) for one in found.sessions} == {
        ("opentelemetry", "m1", "shop")
    }


def test_a_malformed_span_is_named_by_its_line_and_costs_no_other(tmp_path):
    calls = conversation(TURNS)
    calls[2].id = "not hexadecimal"
    found = read(write_lines(tmp_path / "otlp.json", *lines(CONVENTIONS[0], calls)))
    (error,) = found.errors
    assert "otlp.json:3" in error
    assert len(found.sessions[0].messages) == 5


def test_a_file_with_no_content_is_an_error_that_names_the_setting(tmp_path):
    (error,) = read(write_lines(tmp_path / "otlp.json", *lines(without_content, conversation(TURNS)))).errors
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in error

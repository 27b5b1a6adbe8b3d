"""CSV as spreadsheets save it."""

import pytest

from backscroll.importers import spool
from backscroll.importers.formats import table
from service.wire.times import to_millis
from tests.importers.support import SAMPLES, read, turns, write_lines


def timed(tmp_path, *times, **options):
    rows = (f"a;user;hello;{time}" for time in times)
    return read(write_lines(tmp_path / "f", "session;role;content;time", *rows), **options)


@pytest.mark.parametrize("held", [10**6, 0], ids=["in memory", "spilled"])
def test_interleaved_rows_are_gathered_by_session(held, monkeypatch):
    monkeypatch.setattr(spool, "_HELD_BYTES", held)
    late, refund = read(SAMPLES / "table.csv").sessions
    assert turns(late) == [("user", "My café order is late, again"), ("assistant", 'Sorry.\nIt says "on its way".')]
    assert turns(refund) == [("user", "Where is my refund?"), ("assistant", "Sent today.")]
    assert (late.title, refund.title) == ("Late order", "Refund")


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\nSession ID;Role;Content\na;User;hi, there",
        "Support chats, March\n\t\t\n CONVERSATION_ID \tSpeaker\tMessage\n\t\t\na\tHuman:\thi, there\t\n",
        'session, role, content\na, user, "hi, there"\nsession, role, content',
        "id|text|sender|chat id\n1|hi, there|customer|a",
    ],
)
def test_separators_headings_and_stray_rows_change_nothing(text, tmp_path):
    result = read(write_lines(tmp_path / "f", text))
    assert (result.ids, turns(result.sessions[0]), result.errors) == (["a"], [("user", "hi, there")], [])


@pytest.mark.parametrize(
    "time",
    [
        "2026-03-14T15:00:00Z",
        "2026-03-14 16:00+01:00",
        "2026/3/14 15:00",
        "14/03/2026 15:00",
        "3/14/26 3:00 PM",
        "14.03.2026 15:00:00",
        "March 14, 2026 at 3:00 pm",
        "14-Mar-26 15:00",
        "Sat Mar 14 2026 17:00:00 GMT+0200 (Eastern European Time)",
        "2026-03-14 15:00:00 UTC",
        "2026年3月14日 15:00",
        "46095.625",
        "46095,625",
        "20260314150000",
        "1773500400",
        "1773500400000",
    ],
)
def test_a_time_is_read_however_it_is_spelt(time, tmp_path):
    assert timed(tmp_path, time).sessions[0].messages[0].at == to_millis("2026-03-14T15:00:00Z")


def test_date_and_time_may_be_two_columns(tmp_path):
    result = read(write_lines(tmp_path / "f", "Date,Time,Chat,From,Text", "14/03/2026,15:00,a,user,hi"))
    assert result.sessions[0].messages[0].at == to_millis("2026-03-14T15:00:00Z")


@pytest.mark.parametrize("time", ["soon", "15:00", "March 14", "1.7735E+12", "31/02/2026", "2026-03-14 9:00 CST", "7"])
def test_what_names_no_moment_costs_its_row(time, tmp_path):
    result = timed(tmp_path, time, "")
    assert len(result.sessions[0].messages) == 1
    assert result.errors[0].startswith(f"{tmp_path}/f:2: {time!r} is not a time")


def test_an_ambiguous_date_stops_the_file_and_names_the_fix(tmp_path):
    result = timed(tmp_path, "01/01/2026", "01/02/2026")
    (error,) = result.errors
    assert result.sessions == []
    assert "f:3: '01/02/2026'" in error and "--date-order" in error


@pytest.mark.parametrize(
    ("later", "order", "day"),
    [("", "dmy", "02-01"), ("", "mdy", "01-02"), ("13/02/2026", None, "02-01"), ("02/13/2026", None, "01-02")],
)
def test_the_option_or_another_row_settles_day_and_month(later, order, day, tmp_path):
    result = timed(tmp_path, "01/02/2026", later, date_order=order)
    assert result.sessions[0].messages[0].at == to_millis(f"2026-{day}")


@pytest.mark.parametrize("row", ["a,robot,hi", ",user,hi", "a,user,hi, there", 'a,user,"hi" there'])
def test_a_broken_row_costs_that_row_alone(row, tmp_path):
    result = read(write_lines(tmp_path / "f", "id,role,content", 'a,user,"two\nlines"', row, "a,user,last"))
    assert turns(result.sessions[0]) == [("user", "two\nlines"), ("user", "last")]
    assert [error.split(": ")[0] for error in result.errors] == [f"{tmp_path}/f:4"]


def test_another_encoding_is_asked_for_and_not_guessed(tmp_path):
    (tmp_path / "f").write_text("id,role,content\na,user,plain\na,user,café", encoding="cp1252")
    refused = read(tmp_path / "f")
    assert refused.sessions == [] and "f:3: " in refused.errors[0] and "--encoding" in refused.errors[0]
    assert turns(read(tmp_path / "f", encoding="cp1252").sessions[0])[1] == ("user", "café")


def test_a_cell_may_hold_lines_of_json(tmp_path):
    write_lines(tmp_path / "f", "session id,role,content", "s1,user,hi", 's1,assistant,"Use:\n{\n ""a"": 1\n}"')
    (session,) = read(tmp_path).sessions
    assert turns(session) == [("user", "hi"), ("assistant", 'Use:\n{\n "a": 1\n}')]


def test_json_that_lists_the_headings_is_no_table(tmp_path):
    write_lines(tmp_path / "f", '{\n "columns": [\n  "id", "role", "content"\n ]\n}')
    assert read(tmp_path).report.passed_over == 1


def test_a_line_past_the_limit_costs_its_row_alone(tmp_path):
    rows = ["a,user,one", "b,user," + "x" * 2 * table._LONGEST, "c,robot,x", "d,user,two"]
    result = read(write_lines(tmp_path / "f", "id,role,content", *rows))
    long, robot = result.errors
    assert result.ids == ["a", "d"] and "f:3: " in long and "limit" in long and "f:4: " in robot

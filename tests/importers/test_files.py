"""Files as people save and pack them, and broken ones."""

import gzip
import io
import json
import zipfile

import pytest

from backscroll.importers import records, spool
from service.wire import limits
from tests.importers.support import SAMPLES, log_line, native, read, turns, write_lines


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


SAVINGS = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blank lines": lambda text: f"\n\n{text}\n \n".encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zip in a zip": lambda text: zipped({"part.zip": zipped({"a/b.gz": gzip.compress(text.encode())})}),
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_the_way_a_file_was_saved_changes_nothing(saving, tmp_path):
    for sample in SAMPLES.iterdir():
        (tmp_path / "f").write_bytes(SAVINGS[saving](sample.read_text(encoding="utf-8")))
        result = read(tmp_path / "f")
        assert (result.sessions, result.errors) == (read(sample).sessions, []), sample.name


@pytest.mark.parametrize(
    "layout",
    [json.dumps, lambda all: json.dumps(all, indent=2), lambda all: "\n".join(json.dumps(x, indent=2) for x in all)],
    ids=["array", "indented array", "indented objects"],
)
def test_any_json_layout_gives_the_same_sessions(layout, tmp_path):
    sessions = [native("a", "one", context={"participants": [1.5, 2**63]}), native("b", "two")]
    expected = read(write_lines(tmp_path / "lines", *sessions)).sessions
    assert len(expected) == 2
    assert read(write_lines(tmp_path / "f", layout(sessions))).sessions == expected


def test_an_export_is_read_from_its_zip_past_decoys_and_account_files(tmp_path):
    account = json.dumps(native("account", "never read"))
    members = {
        "conversations-000.json": (SAMPLES / "chatgpt.json").read_bytes(),
        "conversations-001.json": (SAMPLES / "claude-ai.json").read_bytes(),
        "conversation_asset_file_names.json": '{"file-1": "loaf.png"}',
        "shared_conversations.json": '[{"id": "s", "conversation_id": "g-1", "title": "Sourdough"}]',
        "users.json": account,
        "login_history.json": account,
        "loaf.png": b"\x89PNG\r\n\x1a\n" + bytes(range(256)),
        "utf-16-at-first-sight.bin": b"\xff\xfe\x00\xd8\x00",
    }
    (tmp_path / "export.zip").write_bytes(zipped(members))
    result = read(tmp_path)
    assert (result.ids, result.errors, result.report.passed_over) == (["g-1", "g-2", "g-3", "c-1"], [], 6)


@pytest.mark.parametrize("data", [b"Dear diary", b'{"name": "x"}', b"[" * 100_000, zipped({"a.txt": "hello"})])
def test_an_unknown_file_is_an_error_only_when_named_outright(data, tmp_path):
    (tmp_path / "f").write_bytes(data)
    (error,) = read(tmp_path / "f").errors
    assert "no known format" in error and "ChatGPT export" in error and "CSV" in error
    assert (read(tmp_path).errors, read(tmp_path).report.passed_over) == ([], 1)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ('{"id": "bad", "messages": [', "not valid JSON"),
        ("[1, 2]", "should be an object"),
        ("[INFO] exporting", "not valid JSON"),
        ('[{"role": "user", "content": "the end of a line"}]}', "not valid JSON"),
        ({"id": "bad", "messages": [{"role": "robot", "content": "x"}]}, "messages[0].role"),
        ({"id": "bad", "messages": [{"role": "user", "content": "x", "at": "soon"}]}, "messages[0].at"),
        (native("bad", "x", startedAt="01/02/2026"), "startedAt"),
        (native("bad", "x", visiblity="private"), "visiblity"),
        (native("bad", "x", title="t" * 1001), "title"),
    ],
)
@pytest.mark.parametrize("line", [1, 2, 3])
def test_a_broken_line_costs_that_line_alone(record, cause, line, tmp_path):
    lines = [native("a", "one"), native("b", "two")]
    lines.insert(line - 1, record)
    result = read(write_lines(tmp_path / "f", *lines))
    (error,) = result.errors
    assert result.ids == ["a", "b"]
    assert error.startswith(f"{tmp_path}/f:{line}: ") and cause in error


def test_a_first_line_cut_short_does_not_make_an_indented_second_one_its_own(tmp_path):
    write_lines(tmp_path / "f", '{"id": "bad", "mess', " " + json.dumps(native("a", "one")), native("b", "two"))
    result = read(tmp_path)
    assert (result.ids, len(result.errors)) == (["a", "b"], 1)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"turns": ["x"] * 2**20}, "unknown field `turns`"),
        ({"readers": ["x"] * 2**20}, "far past its limit - at `$.readers"),
        ({"messages": [{"role": "user", "content": "x", "evidence": [{}] * 2**21}]}, "its limit - at `$.messages"),
    ],
    ids=["unknown", "readers", "evidence"],
)
def test_a_long_line_is_given_up_before_a_field_fills_the_memory(fields, cause, tmp_path):
    result = read(write_lines(tmp_path / "f", native("bad", "x") | fields, native("a", "one")), format="native")
    assert result.ids == ["a"] and cause in result.errors[0]


@pytest.mark.parametrize("at", [1772323200000, 1772323200, 1772323200.0, "2026-03-01", "20260301"])
def test_spellings_of_one_time_are_the_same_time(at, tmp_path):
    (session,) = read(write_lines(tmp_path / "f", native("a", "x", startedAt=at))).sessions
    assert session.started_at == 1772323200000


def test_bytes_that_are_no_text_cost_their_line_alone(tmp_path):
    text = "\n".join(json.dumps(native(id, id), ensure_ascii=False) for id in ("a", "é", "b"))
    (tmp_path / "f").write_text(text, encoding="cp1252")
    result = read(tmp_path / "f")
    assert result.ids == ["a", "b"] and "f:2: " in result.errors[0] and "--encoding" in result.errors[0]
    assert read(tmp_path / "f", encoding="cp1252").ids == ["a", "é", "b"]


def test_a_broken_element_of_an_array_is_reported_at_its_first_line(tmp_path):
    text = json.dumps([native("a", "one"), {"id": "bad", "messages": 7}, native("b", "two")], indent=1)
    result = read(write_lines(tmp_path / "f", text))
    assert result.ids == ["a", "b"]
    assert result.errors[0].startswith(f"{tmp_path}/f:{text[: text.index('bad')].count(chr(10))}: ")


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["array", "gzip"])
def test_a_download_cut_short_gives_the_records_before_the_cut(pack, tmp_path):
    sessions = [native(str(number), f"text {number**7}") for number in range(2_000)]
    data = pack((json.dumps(sessions) if pack is bytes else "\n".join(map(json.dumps, sessions))).encode())
    (tmp_path / "f").write_bytes(data[: len(data) // 2])
    result = read(tmp_path / "f")
    assert len(result.ids) > 800 and result.ids == [str(number) for number in range(len(result.ids))]
    assert len(result.errors) == 1 and "rest of the file" in result.errors[0]


@pytest.mark.parametrize("layout", ["{}", "[{}]"])
def test_pieces_and_spilling_change_no_text(layout, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_LONG_LINE", 50)
    monkeypatch.setattr(records, "_PIECE_LENGTH", 7)
    monkeypatch.setattr(spool, "_HELD_BYTES", 500)
    texts = [f'{"." * number}😀 "\\u0000" \x00 \ud800' for number in range(20)]
    (session,) = read(
        write_lines(tmp_path / "f", layout.format(json.dumps(native("a", *texts, title="Last"))))
    ).sessions
    assert turns(session) == [("user", text[:-3] + "\ufffd \ufffd") for text in texts]
    assert session.title == "Last"


def test_a_message_past_the_limit_breaks_its_long_line_alone(tmp_path):
    result = read(write_lines(tmp_path / "f", native("big", "é" * (limits.MESSAGE_BYTES // 2 + 1)), native("b", "two")))
    assert result.ids == ["b"] and "f:1: a message may hold 16 MB" in result.errors[0]


def test_zip_members_of_one_name_are_all_read(tmp_path):
    with zipfile.ZipFile(tmp_path / "f", "w") as archive:
        archive.writestr("same", json.dumps(native("a", "one")))
        with pytest.warns(UserWarning, match="Duplicate"):
            archive.writestr("same", json.dumps(native("b", "two")))
    assert read(tmp_path / "f").ids == ["a", "b"]


@pytest.mark.parametrize("layout", ["\n".join, lambda lines: f"[{','.join(lines)}]"], ids=["lines", "array"])
@pytest.mark.parametrize("escaped", [True, False])
def test_a_record_too_large_for_memory_costs_that_record_alone(layout, escaped, tmp_path):
    texts = ["one", "x" * (records.RECORD_BYTES // 4) + "😀", "two"]
    lines = [json.dumps(log_line(text, text[:3]), ensure_ascii=escaped) for text in texts]
    result = read(write_lines(tmp_path / "f", layout(lines)))
    (error,) = result.errors
    assert turns(result.sessions[0]) == [("user", "one"), ("user", "two")] and "limit of 40 MB" in error


@pytest.mark.parametrize(
    "bad", ['{"id": "bad",, "messages": []}', '{"id": "a\nb \\q"}', '{"id": "bad", "messages": [}', "nonsense", '"{"']
)
@pytest.mark.parametrize("piece", [1, 7, 1000])
def test_a_syntax_error_in_an_array_costs_that_element_alone(bad, piece, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_PIECE_LENGTH", piece)
    text = '} \\" {{ \\'
    elements = [json.dumps(native("a", text)), bad, json.dumps(native("b", text))]
    result = read(write_lines(tmp_path / "f", "[" + ",\r\n".join(elements) + "]"))
    (error,) = result.errors
    assert [turns(session) for session in result.sessions] == [[("user", text)]] * 2 and "f:2: " in error


@pytest.mark.parametrize("end", ["", ",", ', {"id": "open, "messages": []}]', ', {"id": "open", {"id": "b"}]'])
def test_an_array_that_never_closes_is_reported(end, tmp_path):
    result = read(write_lines(tmp_path / "f", "[" + json.dumps(native("a", "one")) + end))
    (error,) = result.errors
    assert result.ids == ["a"] and "rest of the file" in error

"""Which session comes first, and what its preview shows."""

from service.search.passages import RANKED_AGAIN
from service.storage.parts import PART_SIZE
from tests.harness import session, source_ids
from tests.service.test_matching import filler, marked

MANY = 2 * RANKED_AGAIN


def crowd(*contents, **fields):
    return [session(f"crowd{number}", *contents, **fields) for number in range(MANY)]


def test_the_typed_form_beats_any_number_of_other_forms(ada):
    ada.publish(*crowd("a university far away"), session("typed", "a universe far away"))

    assert source_ids(ada.search("universe"))[0] == "typed"


def test_adjacent_words_beat_any_number_of_distant_ones(ada):
    ada.publish(*crowd("reset it and check the connection"), session("near", "check it and the connection reset"))

    assert source_ids(ada.search("connection reset"))[0] == "near"


def test_near_words_beat_far_ones(ada):
    ada.publish(session("far", f"invoice {filler(400)} overdue"), session("near", f"invoice is overdue {filler(400)}"))

    assert source_ids(ada.search("overdue invoice")) == ["near", "far"]


def test_dialogue_beats_any_amount_of_boilerplate(ada):
    ada.publish(
        *crowd({"role": "system", "content": "mind the refund"}, "hi"), session("asked", "mind the refund", "hi")
    )

    assert source_ids(ada.search("refund"))[0] == "asked"


def test_a_title_beats_an_opening_message_however_long_its_own(ada):
    ada.publish(*crowd("hello"), session("opening", "glacier"), session("title", filler(3_000), title="On the glacier"))

    assert source_ids(ada.search("glacier", scope="titles")) == ["title", "opening"]


def test_the_whole_pasted_text_comes_first_even_in_a_long_session(ada):
    error = "cannot open the shared object file"
    ada.publish(*crowd("object file shared: cannot open, open, open"), session("whole", filler(50_000), f"ld: {error}"))
    first = ada.search(error)["items"][0]

    assert (first["chatSessionId"], first["match"]["position"]) == ("whole", 2)


def test_a_long_session_does_not_win_by_length_alone(ada):
    ada.publish(
        session("long", *[f"{filler(4_000)} walrus"] * 60), session("short", "all about the walrus", "a walrus?")
    )

    assert source_ids(ada.search("walrus")) == ["short", "long"]


def test_a_session_keeps_its_place_as_it_passes_a_part_boundary(ada):
    nearly_a_part = filler(PART_SIZE - 400)
    ada.publish(*(session(f"has{count}", "walrus " * count + nearly_a_part) for count in (1, 3, 9)))
    before = source_ids(ada.search("walrus"))
    ada.publish(session("has3", filler(600) + " walrus", from_=2))

    assert source_ids(ada.search("walrus")) == before == ["has9", "has3", "has1"]


def test_the_order_does_not_depend_on_the_limit(ada):
    ada.publish(*(session(f"s{n}", f"walrus {filler(n * 27 % 400)} tusk {filler(n * 54 % 900)}") for n in range(MANY)))
    ada.catch_up()
    orders = [ada.walk(q="walrus tusk", scope="transcripts", limit=limit) for limit in (3, 25, 200)]

    assert orders[0] == orders[1] == orders[2]


def test_ties_are_broken_by_session_id(ada):
    ids = ada.publish(*crowd("walrus"))

    assert [item["id"] for item in ada.search("walrus")["items"]] == sorted(ids)


def test_another_projects_text_does_not_move_the_order(installation, ada):
    ada.publish(session("rare", "narwhal"), *(session(f"common{number}", "walrus") for number in range(3)))
    other = installation.project().member()
    other.publish(*crowd("narwhal"))
    other.catch_up()

    assert source_ids(ada.search("narwhal walrus", match="any"))[0] == "rare"


def test_a_preview_shows_the_passage_with_the_most_and_rarest_terms(ada):
    ada.publish(
        session("a", *["the hotel"] * 6, "a sauna", f"{filler(900)} the hotel has a sauna {filler(900)}", "hotel")
    )
    (item,) = ada.search("hotel sauna")["items"]

    assert (item["match"]["position"], item["match"]["role"], marked(item)) == (8, "assistant", ["hotel", "sauna"])
    assert set(item["matchPreview"].strip("…").split()) <= set(f"{filler(27)} the hotel has a sauna".split())


def test_a_lone_terms_preview_is_its_first_mention_as_typed_in_dialogue(ada):
    ada.publish(session("a", {"role": "tool", "content": "sauna"}, "two saunas", "a sauna", "sauna, sauna"))
    (item,) = ada.search("sauna")["items"]

    assert (item["matchPreview"], item["match"]["position"]) == ("a sauna", 3)


def test_a_preview_is_found_megabytes_into_a_message(ada):
    ada.publish(session("a", "hi", "hello", f"{filler(3_000_000)} 🦭 the Walrüs {filler(1_000_000)}", "bye"))
    (item,) = ada.search("walrus")["items"]

    assert (item["match"]["position"], marked(item)) == (3, ["Walrüs"])


def test_a_preview_keeps_to_the_roles_searched_and_shows_a_name_that_matched(ada):
    ada.publish(session("a", "cancel it", {"role": "tool", "name": "cancel_booking", "content": "done"}))
    (item,) = ada.search("cancel", role="tool")["items"]

    assert (item["matchPreview"], marked(item), item["match"]["role"]) == ("cancel_booking: done", ["cancel"], "tool")


def test_sets_and_scores_hold_in_a_large_segment_of_heads_and_parts(installation, ada, bob):
    """The engine scores in windows of a few thousand documents, and not each in the same way."""

    def one(number):
        long = [filler(PART_SIZE)] if number % 4_500 == 4_400 else []
        visibility = "project" if number % 3 == 0 else "private"
        return session(f"s{number}", "walrus " * (9 if number == 8_997 else 1), *long, visibility=visibility)

    for start in range(0, 9_000, 1_000):
        ada.publish(*map(one, range(start, start + 1_000)))
    ada.catch_up()
    installation.engine.post(f"/{installation.generation}/_forcemerge?max_num_segments=1").raise_for_status()
    installation.engine.post(f"/{installation.generation}/_refresh").raise_for_status()
    page = bob.search("walrus")

    assert (page["total"], source_ids(page)[0]) == (3_000, "s8997")

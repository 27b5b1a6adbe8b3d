"""The fault run prints zeros. These show that its checks can count higher."""

import time

import pytest

from tests.faults.ledger import Ledger, Report
from tests.model.contract import Message, Query, Session

SHARED = Session("one", "ada", None, "active", "project", (), (Message("amber", 1),))
QUERY = Query("bob", "active", "transcripts", "amber")


@pytest.fixture
def ledger():
    ledger = Ledger(Report())
    ledger.acknowledge(ledger.send(SHARED), 1, highest_before=0)
    return ledger


def moment():
    time.sleep(0.02)  # Past a tick of the coarsest clock.
    return time.monotonic(), time.monotonic()


def test_a_sequence_that_is_handed_out_twice_is_a_lost_write(ledger):
    ledger.acknowledge(ledger.send(SHARED._replace(title="birch")), 1, highest_before=1)
    assert list(ledger.report.breaches) == ["lost"]


def test_a_session_may_be_shown_only_until_its_withdrawal_is_acknowledged(ledger):
    write = ledger.send(SHARED._replace(visibility="private"))
    ledger.check_page(QUERY, ["one"], *moment())
    assert not ledger.report.breaches

    ledger.acknowledge(write, 2, highest_before=1)
    ledger.check_page(QUERY, ["one"], *moment())
    assert list(ledger.report.breaches) == ["leaked"]


@pytest.mark.parametrize(("served", "breaches"), [(["one"], []), ([], ["inexact"]), (["one", "one"], ["inexact"])])
def test_a_skip_or_a_repeat_is_caught_even_if_the_total_agrees(ledger, served, breaches):
    ledger.check_traversal(QUERY, {"snapshot": {"ceiling": 1}, "total": len(served)}, served, *moment())
    assert list(ledger.report.breaches) == breaches

"""The sample sessions of `backscroll up --demo`. A model wrote them; their people and companies are invented."""

import json
from importlib.resources import files

from backscroll.client import Client, PublicationRefused
from service.wire.requests import NewSession

# What `up` suggests trying first, as typed in a shell.
SEARCHES = ("connection timeout", "why was the customer charged twice")


def demo_sessions() -> list[NewSession]:
    lines = files(__name__).joinpath("sessions.jsonl").read_bytes().splitlines()
    sessions = [json.loads(line) for line in lines]
    for session in sessions:
        session["chatSessionId"] = session.pop("id")
    return [NewSession.model_validate(session) for session in sessions]


def publish_demo(client: Client) -> int:
    """Return the sequence at which the demo is retained. Publishing it again changes nothing."""
    try:
        return client.publish(demo_sessions()).sequence
    except PublicationRefused as refusal:
        # A sample session that the user has deleted stays deleted.
        return refusal.published.sequence

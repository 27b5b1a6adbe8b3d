"""What the person typed: apart from what the program wrote in their name, and once, even if it waited in a queue."""

import re
from dataclasses import dataclass
from typing import Any

from backscroll.importers.model import said
from service.wire.common import Role
from service.wire.requests import NewMessage

_INJECTED = re.compile(
    r"\s*(?:<(system-reminder|local-command-\w+|ide_\w+|bash-std\w+|task-notification|user-prompt-submit-hook"
    r"|cross-session-message)(?: [^<>]*)?>.*?</\1>|\[Request interrupted by user[^\]]*\])\s*",
    re.DOTALL,
)
_COMMAND_NAME = re.compile(r"<command-name>([^<]*)</command-name>")
_COMMAND_ARGUMENTS = re.compile(r"<command-args>(.*)</command-args>", re.DOTALL)


def own_words(text: str, at: int | None) -> list[NewMessage]:
    """Part what the person typed from what the program put before it, which becomes a system message."""
    end = 0
    while injected := _INJECTED.match(text, end):
        end = injected.end()
    words = text[end:]
    role: Role = "user"
    if words.startswith("<command-") and (command := _COMMAND_NAME.search(words)):
        given = _COMMAND_ARGUMENTS.search(words)
        arguments = given[1].strip() if given else ""
        words, role = f"{command[1]} {arguments}".strip(), "user" if arguments else "system"
    return said("system", text[:end].strip(), at) + said(role, words, at)


@dataclass(eq=False)
class _Prompt:
    text: str
    attached: bool = False


class Queue:
    """Prompts typed while the agent works.

    One that waits for the turn's end is dequeued, and gets an ordinary line. One that the agent takes up at once is
    removed, and may also get an attachment line, before or after. Whichever comes first gives the message.
    """

    def __init__(self) -> None:
        self._queued: list[_Prompt] = []
        self._delivered: list[str] = []

    def operate(self, operation: str | None, text: str, at: int | None) -> list[NewMessage]:
        if operation == "enqueue":
            self._queued.append(_Prompt(text))
        elif operation == "popAll":  # The person took them back to edit them.
            self._queued.clear()
        elif operation in ("dequeue", "remove"):
            # Some versions do not say which prompt leaves. It is then the oldest.
            prompt = next((each for each in self._queued if not text or each.text == text), _Prompt(text))
            self._queued = [each for each in self._queued if each is not prompt]
            if operation == "remove" and not prompt.attached:
                self._delivered.append(prompt.text)
                return own_words(prompt.text, at)
        return []

    def attach(self, attachment: dict[str, Any], text: str, at: int | None) -> list[NewMessage]:
        if self.was_delivered(text):
            return []
        if prompt := next((each for each in self._queued if each.text == text and not each.attached), None):
            prompt.attached = True
        origin = attachment.get("origin")
        sender = origin.get("kind") if isinstance(origin, dict) else None
        if sender not in (None, "human", "channel") or attachment.get("commandMode") == "task-notification":
            return said("system", text, at)
        return own_words(text, at)

    def was_delivered(self, text: str) -> bool:
        """Whether this prompt's removal has just given its message. Each removal answers once."""
        if found := text in self._delivered:
            self._delivered.remove(text)
        return found

    def forget_delivered(self) -> None:
        """Once the agent has replied, the same words are a new prompt."""
        self._delivered.clear()

    def waiting(self) -> list[str]:
        return [prompt.text for prompt in self._queued if prompt.text and not prompt.attached]

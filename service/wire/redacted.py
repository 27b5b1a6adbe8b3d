"""Recognizes a text in what redaction left of it."""

REDACTED = "[redacted]"


def hidden_in(redacted: str, original: str) -> list[str] | None:
    """Return what each mark stands for, if redaction could have made one text from the other.

    Any text fits where a mark stands, so nothing need be kept of a secret, and a right guess looks like a wrong one.
    """
    first, *rest = redacted.split(REDACTED)
    if not rest or not original.startswith(first):
        return [] if redacted == original else None
    hidden, reached = [], len(first)
    for between in rest[:-1]:
        if (found := original.find(between, reached)) < 0:
            return None
        hidden.append(original[reached:found])
        reached = found + len(between)
    return (
        [*hidden, original[reached : len(original) - len(rest[-1])]] if original.endswith(rest[-1], reached) else None
    )

import base64
import random
import string

import pytest

from backscroll.secret_scan import find_secrets

_random = random.Random(0)


def noise(length):
    return "".join(_random.choices(string.ascii_letters + string.digits, k=length))


GITHUB_TOKEN = "ghp_" + noise(36)
PRIVATE_KEY = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *map(noise, [64] * 9), "-----END RSA PRIVATE KEY-----"])


@pytest.mark.parametrize(
    ("setting", "secret", "kind"),
    [
        ("日本語 export GITHUB_TOKEN={} now", GITHUB_TOKEN, "github-pat"),
        ("é {} é", base64.b64encode(f"token {GITHUB_TOKEN}".encode()).decode(), "github-pat"),
        ("cat id_rsa\n{}\n", PRIVATE_KEY, "private-key"),
        ("aws_secret_access_key={}", noise(40), "aws-secret-access-key"),
        ("mysql://root:{}@db.acme.io/shop", "hunter2", "generic-credential-uri"),
        ("postgres://postgres{}db.acme.io/postgres", ":postgres@", "generic-credential-uri"),
        ('{{\\"api_key\\": \\"{}\\"}}', noise(32), "named-secret"),
        ("Authorization: Bearer {}.", noise(40), "named-secret"),
        ("My card is {}.", "4111 1111 1111 1111", "card-number"),
        ("卡号{}谢谢", "5555555555554444", "card-number"),
        ("{} 12/29", "3782-822463-10005", "card-number"),
    ],
)
def test_a_secret_is_found_as_it_stands_and_shown_masked(setting, secret, kind):
    [found] = find_secrets(setting.format(secret))
    assert (found.text, found.kind) == (secret, kind)
    assert len(found.masked.strip("*")) <= 4
    assert secret not in repr(found)


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112",
        "0.4111111111111111 and 4111111111111111.5",
        "at 1767225600000 in commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "API_KEY=your-api-key-goes-here",
        "token = tokenizer.convert_utf8_to_id3(text)",
        "GITHUB_TOKEN=[redacted]",
    ],
)
def test_ordinary_text_holds_no_secret(text):
    assert find_secrets(text) == set()

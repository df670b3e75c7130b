"""Finding the secrets in a server's address."""

import re
from urllib.parse import parse_qsl, unquote, urlsplit

from dynaeval.settings import SECRET_VALUE

# What follows one of these names a resource, however random it looks.
COLLECTIONS = ("accounts", "deployments", "endpoints", "models", "projects", "serving-endpoints")
LABELS = ("auth", "key", "keys", "apikey", "api-key", "api_key", "secret", "token", "tokens")
LABELLED = re.compile(
    r"^(sk|tok)[-_]|(secret|passw(or)?d|token|\bkey)(?!s$|iz)[\w=:-]|[-_](secret|token)$", re.I
)


def _looks_random(word: str) -> bool:
    digits, humps = len(re.findall(r"\d", word)), len(re.findall(r"[a-z][A-Z]|\d[A-Za-z]", word))
    return len(word) >= 20 or (len(word) >= 10 and (digits >= 3 or humps >= 3))


def tokens_in_path(url: str, model: str) -> list[str]:
    """The parts of the path that read as a token, and not as a word, a version or the model's name."""

    def is_token(before: str, part: str) -> bool:
        if SECRET_VALUE.search(part) or before.lower() in LABELS:
            return True
        if before in COLLECTIONS or part.lower() in model.lower():
            return False
        return bool(LABELLED.search(part)) or any(map(_looks_random, re.findall(r"[A-Za-z0-9]+", part)))

    parts = [part for part in urlsplit(url).path.split("/") if part]
    return [part for before, part in zip(["", *parts], parts, strict=False) if is_token(before, part)]


def secrets_in(url: str, model: str) -> list[str]:
    """What a server might echo of its address, as sent and as decoded."""
    parts = urlsplit(url)
    found = [parts.password or parts.username, parts.query, *dict(parse_qsl(parts.query)).values()]
    return [form for text in found + tokens_in_path(url, model) if text for form in (text, unquote(text))]

"""Keeps the servers' env and header values out of all that comes back from them."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from jsonschema import Draft202012Validator

from acp_server.tools.outside.mcp.specs import Spec, StdioSpec
from approval.paths import is_within
from approval.shell.variables import PUBLIC, is_secret_name

MASK = "[redacted]"

# Masking every `1` or `true` would ruin results, so a short value needs a telling name.
_LONG_ENOUGH = 8
_ALSO_TELLING = re.compile(r"authorization|(^|_)(pin|creds?|sig|signature)$", re.I)
_SWITCHES = {"", "0", "1", "true", "false", "yes", "no", "on", "off"}
_SAMPLES = {"default", "const", "enum", "examples"}
_VOCABULARY = {*Draft202012Validator.VALIDATORS, *_SAMPLES, "description", "title", "$defs"}
_VOCABULARY |= {"object", "array", "string", "number", "integer", "boolean", "null"}
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/@]+)@")
_URL_PARAMETER = re.compile(r"[?&]([^=&#]+)=([^&#]+)")


class Redactor:
    """For one server: all of its own values, and the secrets of the others."""

    def __init__(self, own: Spec, others: Iterable[str], cwd: str) -> None:
        # The model knows the project's path already, and needs it.
        secrets = {*others, *(secret for secret in _secrets(own) if not is_within(cwd, secret))}
        # The longest first, or a part would be masked and the rest of the whole be left.
        forms = sorted({form for secret in secrets for form in _forms(secret)}, key=len)[::-1]
        self._values = re.compile("|".join(map(_standing_alone, forms)) or "(?!)")
        pairs = [(name, value.strip()) for name, value in _given(own) if value.strip()]
        self._pairs = [
            re.compile(
                rf"""(\b(?i:{re.escape(name)})["']?\s?[:=]\s?["']?){re.escape(value)}(?!\w)"""
            )
            for name, value in pairs
            if value.lower() not in _SWITCHES
        ]

    def text(self, text: str) -> str:
        """Comes before any cut, which could leave half of a secret."""
        text = self._values.sub(MASK, text)
        # Beside its own name, even a short or common value is recognisable.
        for pair in self._pairs:
            text = pair.sub(rf"\1{MASK}", text)
        return text

    def schema(self, value: Any, key: str = "") -> Any:
        """Its own vocabulary and limits stay, since a provider rejects a schema that is broken."""
        if isinstance(value, dict):
            return {self.schema(name): self.schema(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [self.schema(item, key) for item in value]
        if type(value) is int and key in _SAMPLES and self.text(str(value)) != str(value):
            return MASK
        return self.text(value) if isinstance(value, str) and value not in _VOCABULARY else value


def named_secrets(spec: Spec) -> Iterator[str]:
    """Only these are worth hiding in what other tools return."""
    return _secrets(spec, only_named=True)


def _given(spec: Spec) -> list[tuple[str, str]]:
    if isinstance(spec, StdioSpec):
        return [(variable.name, variable.value) for variable in spec.env]
    in_url = [(name, unquote(value)) for name, value in _URL_PARAMETER.findall(spec.url)]
    return [(header.name, header.value) for header in spec.headers] + in_url


def _secrets(spec: Spec, only_named: bool = False) -> Iterator[str]:
    if not isinstance(spec, StdioSpec):
        yield from _URL_PASSWORD.findall(spec.url)
    for name, value in _given(spec):
        name, value = name.replace("-", "_"), value.strip()
        is_telling = is_secret_name(name) or _ALSO_TELLING.search(name)
        if name in PUBLIC or (only_named and not is_telling):
            continue
        if value.lower() not in _SWITCHES and (is_telling or len(value) >= _LONG_ENOUGH):
            yield value
        # Servers also echo a part alone: the token after `Bearer`, or one line of a key.
        parts = re.split(r"[\s;,=]+" if is_telling else r"[\r\n]+", value)
        yield from (part for part in parts if len(part) >= _LONG_ENOUGH)
        yield from re.findall(r"(?i)\b(?:bearer|basic) +([\w.~+/=-]+)", value)
        yield from _URL_PASSWORD.findall(value)


def _forms(secret: str) -> set[str]:
    in_json = (json.dumps(secret, ensure_ascii=flag)[1:-1] for flag in (True, False))
    return {secret, *in_json, repr(secret)[1:-1], quote(secret), quote_plus(secret)}


def _standing_alone(form: str) -> str:
    """A short value or a plain word is not looked for inside longer words."""
    is_wordlike = len(form) < _LONG_ENOUGH or (form.isalpha() and form.islower())
    return rf"(?<!\w){re.escape(form)}(?!\w)" if is_wordlike else f"(?i:{re.escape(form)})"

"""Keeps the servers' env and header values out of all that comes back from them."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from jsonschema import Draft202012Validator

from acp_server.tools.outside.mcp.specs import Spec, StdioSpec
from approval.shell.variables import PUBLIC

MASK = "[redacted]"

# Masking every `1` or `true` would ruin results, so a short value needs a telling name.
_LONG_ENOUGH = 8
_TELLING_NAME = re.compile(r"key|token|secret|pass|pwd|auth|cred|cookie|(^|[_-])pin$", re.I)
_SWITCHES = {"", "0", "1", "true", "false", "yes", "no", "on", "off"}
_SAMPLES = {"default", "const", "enum", "examples"}
_VOCABULARY = {*Draft202012Validator.VALIDATORS, *_SAMPLES, "description", "title", "$defs"}
_VOCABULARY |= {"object", "array", "string", "number", "integer", "boolean", "null"}
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/@]+)@")
_URL_PARAMETER = re.compile(r"[?&]([^=&#]+)=([^&#]+)")


class Redactor:
    def __init__(self, specs: Iterable[Spec]) -> None:
        forms = {form for spec in specs for secret in _secrets(spec) for form in _forms(secret)}
        # The longest first, or a part would be masked and the rest of the whole be left.
        choices = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
        self._pattern = re.compile(choices, re.IGNORECASE) if forms else None

    def text(self, text: str) -> str:
        """Comes before any cut, which could leave half of a secret."""
        return self._pattern.sub(MASK, text) if self._pattern else text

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


def _secrets(spec: Spec, only_named: bool = False) -> Iterator[str]:
    if isinstance(spec, StdioSpec):
        named = [(variable.name, variable.value) for variable in spec.env]
    else:
        named = [(header.name, header.value) for header in spec.headers]
        named += [(name, unquote(value)) for name, value in _URL_PARAMETER.findall(spec.url)]
        yield from _URL_PASSWORD.findall(spec.url)
    for name, value in named:
        value, is_telling = value.strip(), _TELLING_NAME.search(name)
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

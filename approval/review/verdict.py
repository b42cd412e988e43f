"""The reviewer's answer. Anything but exactly one well-formed verdict is no verdict."""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

_ANSWER_CHARS = 32 * 1024
_FENCED = re.compile(r"```json[ \t]*\r?\n(.*)\n[ \t]*```", re.DOTALL)

_Words = Annotated[str, Field(pattern=r"\S")]


class InvalidVerdict(Exception):
    pass


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, defer_build=True)


class Confirmation(_Strict):
    action: _Words
    data: _Words
    destination: _Words
    risk: _Words


class Verdict(_Strict):
    outcome: Literal["allow", "deny", "ask"]
    risk_level: Literal["low", "medium", "high", "critical"]
    user_authorization: Literal["unknown", "low", "medium", "high"]
    rationale: _Words
    confirmation: Confirmation | None = None


def parse_verdict(answer: str) -> Verdict:
    text = answer.strip()
    if len(text) > _ANSWER_CHARS:
        raise InvalidVerdict("it is too long")
    fenced = _FENCED.fullmatch(text)
    try:
        return Verdict.model_validate(
            json.loads(fenced[1] if fenced else text, object_pairs_hook=_once)
        )
    except ValidationError as failure:
        error = failure.errors()[0]
        raise InvalidVerdict(f"{'.'.join(map(str, error['loc']))[:80]}: {error['msg']}") from None
    except (ValueError, RecursionError):
        raise InvalidVerdict("it is not exactly one JSON object") from None


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) != len(pairs):
        raise InvalidVerdict("a key is repeated")
    return dict(pairs)

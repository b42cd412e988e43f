"""What every part of a config file has in common."""

import re
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticCustomError

# For a choice among fixed words.
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
# Passed over for a wrong indent, each of these would leave more allowed than was meant.
_PLACES = {
    "rules": "at the top level",
    "deny": "under rules",
    "patterns": "under bash",
    **dict.fromkeys(["approval", "approvalMode", "readOnlyRoots"], "under tools"),
}


class Section(BaseModel):
    """Unknown keys are passed over, because MusePi's files hold many."""

    model_config = ConfigDict(
        alias_generator=to_camel, frozen=True, defer_build=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_near_misses(cls, values: Any) -> Any:
        # Passing over `approval_mode` or `Tools` would drop a setting that was meant.
        if not (values and isinstance(values, dict)):
            return values
        known = {_loosely(name): field.alias for name, field in cls.model_fields.items()}
        for key in values:
            if (meant := known.get(_loosely(key), key)) != key:
                context = {"meant": meant, "below": (key,)}
                raise PydanticCustomError("near_miss", "this key is spelled {meant}", context)
            if _loosely(key) not in known and (place := _proper_place(cls, key, values[key])):
                context = {"place": place, "below": (key,)}
                raise PydanticCustomError("misplaced", "this key belongs {place}", context)
        return values


class StrictSection(Section):
    model_config = ConfigDict(extra="forbid")


def _loosely(key: str) -> str:
    return re.sub("[-_ ]", "", key).lower()


def _proper_place(section: type[Section], key: str, value: object) -> str | None:
    if key in ("ask", "allow") and isinstance(value, list):
        return "under rules"
    is_beside_approval = "approval_mode" in section.model_fields
    if is_beside_approval and str(value).lower() in ("deny", "prompt"):
        return "under tools.approval"
    return _PLACES.get(key)

"""The documents that outlive a command, in a registry or between CI jobs. Later releases may add keys."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from imgbuild.checks import Check
from imgbuild.errors import UsageError
from imgbuild.manifest import Manifest


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, populate_by_name=True, serialize_by_alias=True)

    schema_version: Literal[1] = Field(1, alias="schema")

    @classmethod
    def parse(cls, text: str | bytes, *, place: str) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            problem = error.errors()[0]
            raise UsageError(
                f"cannot be read: {'.'.join(map(str, problem['loc'])) or 'the document'}: {problem['msg']}",
                place=place,
                remedy="If a newer imgbuild wrote it, upgrade imgbuild.",
            ) from error


class Contents(Record):
    """What there is to know of an image without its layers."""

    manifest: Manifest
    env: dict[str, str]
    size: int


class Results(Record):
    checks: list[Check]


class SmokeResults(Results):
    """The smoke.json of `smoke` and `build`."""

    image_id: str
    gpu_archs: tuple[str, ...]


class Override(BaseModel):
    tag: str
    reason: str
    objections: list[str]
    time: str


class Overrides(Record):
    overrides: list[Override] = []

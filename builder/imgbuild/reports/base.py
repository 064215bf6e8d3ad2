"""What all documents share. A later release may add keys, so readers ignore those that they do not know."""

import json
from dataclasses import dataclass, field
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from imgbuild.checks import Check
from imgbuild.errors import ImgbuildError, UsageError, unreadable


class ReportModel(BaseModel):
    model_config = ConfigDict(populate_by_name=True, serialize_by_alias=True, defer_build=True)


class Problem(ReportModel):
    message: str
    cause: str
    place: str
    remedy: str

    @classmethod
    def of(cls, error: ImgbuildError) -> Self:
        return cls(message=str(error), cause=error.cause, place=error.place, remedy=error.remedy)


class Report(ReportModel):
    """On its own, the document of a command that failed before it had anything else to say."""

    schema_version: Literal[1] = Field(default=1, alias="schema")
    error: Problem | None = Field(default=None, exclude_if=lambda error: error is None)

    def to_json(self) -> str:
        """pydantic's own encoder would refuse a file name that is not UTF-8."""
        return json.dumps(self.model_dump(), indent=2)

    @classmethod
    def parse(cls, text: str | bytes, *, place: str) -> Self:
        try:
            return cls.model_validate(json.loads(text))  # which, unlike pydantic, reads what PowerShell's > writes
        except ValidationError as error:
            raise unreadable("cannot be read", error, place=place) from error
        except (ValueError, RecursionError) as error:
            raise UsageError(f"is not JSON: {error}", place=place, remedy="Make it again.") from error


class ChecksReport(Report):
    """Of `check` and `doctor`, and the audit's evidence in a registry."""

    checks: list[Check]


@dataclass(frozen=True)
class SmokeCheck(Check):
    """`metrics` are a probe's figures, with None for one that is not finite. A document leaves out an empty set."""

    metrics: Annotated[dict[str, float | None], Field(exclude_if=lambda found: not found)] = field(default_factory=dict)


R = TypeVar("R", bound=Report)


class CellsReport(Report, Generic[R]):
    """Of `build --all` and `plan --all`."""

    cells: list[R] = []

"""Turns a compile's reports of its progress into a forecast."""

from bisect import bisect_right
from dataclasses import dataclass, field

from pydantic import BaseModel


class Headway(BaseModel):
    """As steps/progress.py reports it, and then the forecast."""

    done: int
    total: int | None
    part: float | None
    hits: int
    calls: int
    seconds_left: float | None = None


@dataclass
class Pace:
    earlier_calls: int = 0  # of the last build, for a build system that does not say how far it is
    _samples: list[tuple[float, float]] = field(default_factory=list)  # a time, and the part that was done by then

    def forecast(self, headway: Headway, now: float) -> Headway:
        """By the later half of the time so far, since ccache's hits make the start of a build look fast."""
        part, total = headway.part, headway.total
        if part is None and headway.calls < self.earlier_calls:
            part, total = headway.calls / self.earlier_calls, self.earlier_calls
        if part is None:
            return headway
        if self._samples and part < self._samples[-1][1]:  # the build system has begun another count
            self._samples.clear()
        self._samples.append((now, part))
        middle = bisect_right(self._samples, ((self._samples[0][0] + now) / 2, 1))
        then, before = next((one for one in reversed(self._samples[:middle]) if one[1] < part), (now, part))
        left = (1 - part) * (now - then) / (part - before) if before < part < 1 else None
        return headway.model_copy(update={"total": total, "seconds_left": left})

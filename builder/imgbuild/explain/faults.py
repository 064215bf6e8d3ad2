"""Finds the known faults in a log's blocks.

One pass looks for the anchors of all patterns at once. Only the patterns whose anchors are there are tried, so the
time does not grow with the catalogue.
"""

from collections import defaultdict
from collections.abc import Sequence, Set
from functools import cache
from operator import itemgetter

from ahocorasick_rs import BytesAhoCorasick

from imgbuild.explain.blocks import Block, excerpt
from imgbuild.explain.signatures import Catalogue, Pattern, Signature
from imgbuild.reports.images import LogFinding


class Faults:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._found: dict[int, LogFinding] = {}  # by the signature's number
        self._users: dict[bytes, set[int]] = defaultdict(set)
        for number, signature in enumerate(catalogue.signatures):
            for pattern in (*signature.patterns, *signature.cleared_by):
                for anchor in pattern.anchors:
                    self._users[anchor].add(number)
        self._anchors = list(set(self._users).union(*(pattern.anchors for pattern in catalogue.progress)))
        self._finder = BytesAhoCorasick(self._anchors)

    @property
    def findings(self) -> list[LogFinding]:
        """Causes in the log's order, and then symptoms."""
        signatures, found = self._catalogue.signatures, self._found
        return [found[number] for number in sorted(found, key=lambda one: (signatures[one].symptom, found[one].line))]

    @property
    def has_cause(self) -> bool:
        return not all(self._catalogue.signatures[number].symptom for number in self._found)

    def read(self, block: Block) -> int:
        """Returns where the block's last sign of progress ends, or 0."""
        hits = self._finder.find_matches_as_indexes(block.lower, overlapping=True)
        present = {self._anchors[index] for index in set(map(itemgetter(0), hits))}

        @cache  # many signatures are cleared by the same signs
        def end_of_last(signs: tuple[Pattern, ...]) -> int:
            matches = (match for sign in _possible(signs, present) for match in sign.regex.finditer(block.lower))
            return max((match.end() for match in matches), default=0)

        earlier: list[Pattern] = []
        for number in sorted({number for anchor in present for number in self._users.get(anchor, ())}):
            signature = self._catalogue.signatures[number]
            patterns = _possible(signature.patterns, present)
            if patterns or number in self._found:
                if recovered_at := end_of_last(signature.cleared_by):
                    self._found.pop(number, None)
                if number not in self._found and (
                    found := self._find(block, signature, patterns, recovered_at, earlier)
                ):
                    self._found[number] = found
            earlier += patterns
        return end_of_last(self._catalogue.progress)

    def _find(
        self, block: Block, signature: Signature, patterns: Sequence[Pattern], start: int, earlier: Sequence[Pattern]
    ) -> LogFinding | None:
        """The first line from `start` on that matches, unless it is ignored or an `earlier` pattern has it."""
        others = (*self._catalogue.ignore, *earlier)
        if not (hits := [hit for pattern in patterns if (hit := _first_hit(block, pattern, start, others))]):
            return None
        position, text = min(hits)
        return LogFinding(block.line_number(position), signature.cause, signature.fix, signature.kind, text.strip())


def _possible(patterns: Sequence[Pattern], anchors: Set[bytes]) -> list[Pattern]:
    return [pattern for pattern in patterns if pattern.anchors <= anchors]


def _first_hit(block: Block, pattern: Pattern, start: int, others: Sequence[Pattern]) -> tuple[int, str] | None:
    passed_over: set[bytes] = set()  # every rank repeats the same warnings
    while match := pattern.regex.search(block.lower, start):
        _, begin, end = block.line_around(match.start())
        line = block.lower[begin : max(end, match.end())].rstrip()
        if line not in passed_over and not any(other.regex.search(line) for other in others):
            return match.start(), excerpt(block.text[begin:end], match.start() - begin)
        passed_over.add(line)
        start = end + 1
    return None

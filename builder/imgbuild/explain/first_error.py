"""Finds a log's first real error, whatever its cause, with the traceback that leads to it."""

import re
from collections import deque
from dataclasses import dataclass, field

from ahocorasick_rs import BytesAhoCorasick

from imgbuild.explain.blocks import Block, excerpt, prefix_length
from imgbuild.reports.images import UnknownError

_HEADING = b"Traceback (most recent call last):"
_SIGNS = BytesAhoCorasick(
    [
        _HEADING,
        b"Error",
        b"Exception",
        b"error:",
        b"fatal:",
        b"what():",
        b"Segmentation f",
        b"core dumped",
        b"Check failed",
    ]
)
# A warning that quotes one of these begins with something else.
_CRASH = re.compile(
    rb"""(?:\w+\.)* (?:[A-Z]\w*Error|\w*Exception) : | what\(\):\  | Fatal\ Python\ error:
       | .{0,200}? (?:Segmentation\ fault | \(core\ dumped\) | \ Check\ failed:)""",
    re.VERBOSE,
)
# Builds print these and go on, so they count only in a log without a crash.
_COMPLAINT = re.compile(rb"(?:\S+: )?(?:Error|error|fatal|fatal error): ")
_SURVIVED = (b"Exception ignored", b"--- Logging error")
# Ray's wrapper is followed by the remote traceback, which ends in the real error.
_EXCEPTION = re.compile(rb"(?!ray\.exceptions\.RayTaskError)[A-Za-z_][\w.]*(?::|$)")
_PROCESS = re.compile(rb"pid=\d+|\[(?:rank|default)\d+\]|^ *\d+: ")
_FRAMES_SHOWN, _LONGEST_TRACEBACK = 60, 2000  # in lines


@dataclass
class _Traceback:
    process: list[bytes]
    margin: int  # the length of its heading's prefixes
    is_survived: bool
    frames: deque[bytes] = field(default_factory=lambda: deque(maxlen=_FRAMES_SHOWN))
    lines_passed: int = 0

    def shown(self) -> list[str]:
        return [
            _HEADING.decode(),
            *(("  " if one.startswith(b"File ") else "    ") + excerpt(one) for one in self.frames),
        ]


class FirstError:
    def __init__(self) -> None:
        self._crash: UnknownError | None = None
        self._complaint: UnknownError | None = None
        self._open: _Traceback | None = None

    @property
    def error(self) -> UnknownError | None:
        return self._crash or self._complaint

    def read(self, block: Block, recovered_at: int) -> None:
        """What comes before `recovered_at` did not stop the run."""
        if recovered_at:
            self._crash = self._complaint = self._open = None
        done = self._follow_traceback(block, recovered_at)
        for _, position, _ in () if self._crash else _SIGNS.find_matches_as_indexes(block.text[recovered_at:]):
            if self._crash:
                break
            if (position := position + recovered_at) >= done:
                start, begin, done = block.line_around(position)
                line = block.text[begin:done].rstrip()
                if line == _HEADING:
                    before = block.text[block.text.rfind(b"\n", 0, max(start - 1, 0)) + 1 : start]
                    is_survived = any(words in before for words in _SURVIVED)
                    self._open = _Traceback(_PROCESS.findall(block.text[start:begin]), begin - start, is_survived)
                    done = self._follow_traceback(block, done + 1)
                elif _CRASH.match(line):
                    self._crash = UnknownError(block.line_number(position), excerpt(line), [])
                elif not self._complaint and _COMPLAINT.match(line):
                    self._complaint = UnknownError(block.line_number(position), excerpt(line), [])

    def _follow_traceback(self, block: Block, start: int) -> int:
        """To the first of its process's lines that is not indented. Returns where it stopped."""
        while (traceback := self._open) and start < len(block.text):
            end = block.text.find(b"\n", start)
            whole = block.text[start : end if end >= 0 else None].rstrip()
            margin = prefix_length(whole)
            traceback.lines_passed += 1
            if traceback.lines_passed > _LONGEST_TRACEBACK:
                self._open = None
            elif (line := whole[margin:]) and _PROCESS.findall(whole[:margin]) == traceback.process:
                # A timestamp may grow by a digit, but a frame is indented by two.
                if margin > traceback.margin + 1 or not _EXCEPTION.match(line):
                    traceback.frames.append(line)
                else:
                    self._open = None
                    if not traceback.is_survived:
                        self._crash = UnknownError(block.line_number(start), excerpt(line), traceback.shown())
            start = end + 1 if end >= 0 else len(block.text)
        return start

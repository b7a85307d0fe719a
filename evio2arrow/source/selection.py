"""Frames, a stretch of time and crates, as people type them. Selecting again narrows."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from evio2arrow.arrays import Array
from evio2arrow.errors import UsageError, is_number

FrameList: TypeAlias = str | int | Iterable[int]
TimeRange: TypeAlias = str | tuple[float | None, float | None]
RocList: TypeAlias = str | int | Iterable[int | str]
Ranges: TypeAlias = tuple[tuple[int, int], ...]  # ascending and apart, with both ends included

CRATE_SETS = {"ecal": (1, 7, 13, 19, 25, 31), "pcal": (3, 9, 15, 21, 27, 33)}
SECONDS = r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)?\s*"


@dataclass(frozen=True)
class Selection:
    frames: Ranges | None = None
    time: tuple[float, float] | None = None  # seconds from the run's first frame; the end is left out
    rocs: frozenset[int] | None = None
    named_rocs: frozenset[int] = frozenset()  # by number, so their absence is worth a word
    tick_ns: float = 1.0

    def narrowed(
        self, frames: FrameList | None, time: TimeRange | None, rocs: RocList | None, tick_ns: float | None = None
    ) -> "Selection":
        ranges, span, crates, named = self.frames, self.time, self.rocs, self.named_rocs
        if frames is not None:
            ranges = parse_frames(frames) if ranges is None else _common(ranges, parse_frames(frames))
        if time is not None:
            new = parse_time(time)
            span = new if span is None else (max(span[0], new[0]), min(span[1], new[1]))
        if rocs is not None:
            chosen, named = parse_rocs(rocs)
            crates = chosen if crates is None else crates & chosen
        return Selection(ranges, span, crates, named, self.tick_ns if tick_ns is None else check_tick(tick_ns))

    @property
    def cuts_frames(self) -> bool:
        return self.frames is not None or self.time is not None

    def __bool__(self) -> bool:
        return self.cuts_frames or self.rocs is not None

    def __str__(self) -> str:
        """As options of a command."""
        ranges = ",".join(f"{low}-{high}" if high > low else str(low) for low, high in self.frames or ())
        words = {
            "frames": None if self.frames is None else ranges or "none",
            "time": self.time and f"{self.time[0]:g}-{self.time[1]:g}".removesuffix("inf"),
            "rocs": None if self.rocs is None else ",".join(map(str, sorted(self.rocs))) or "none",
        }
        return " ".join(
            f"--{name} {text if len(text) < 60 else text[:56] + ' ...'}" for name, text in words.items() if text
        )

    @property
    def ticks(self) -> tuple[float, float]:
        """Rounded, so that 0.1 s means what it says."""
        low, high = (round(seconds * 1e9 / self.tick_ns, 3) for seconds in self.time or (0.0, math.inf))
        return low, high

    def takes(self, frame: Array, tick: Array) -> Array:
        is_taken: Array = (tick >= self.ticks[0]) & (tick < self.ticks[1])
        if self.frames is not None:
            edges = (np.array(self.frames, np.int64).reshape(-1, 2) + np.array([0, 1])).ravel()
            is_taken &= edges.searchsorted(frame, "right") % 2 == 1
        return is_taken


def check_tick(tick_ns: float) -> float:
    if not is_number(tick_ns, 0) or not tick_ns:
        raise UsageError(f"The tick must be a positive number of ns, not {tick_ns!r}.")
    return float(tick_ns)


def words_of(listed: object) -> list[str]:
    if isinstance(listed, str):
        return re.sub(r"\s*-\s*", "-", listed).replace(",", " ").split()
    return list(map(str, listed)) if isinstance(listed, Iterable) else [str(listed)]


def parse_range(word: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"([0-9]{1,10})(?:-([0-9]{1,10}))?", word)):
        raise UsageError(f"Frames are numbers and ranges, such as 8,100-120; not {word!r}.")
    if (low := int(match[1])) > (high := int(match[2] or match[1])):
        raise UsageError(f"The frames {word} end before they begin.")
    return low, high


def parse_frames(frames: FrameList) -> Ranges:
    if isinstance(frames, range) and frames and frames.step == 1:
        frames = f"{frames[0]}-{frames[-1]}"
    merged: list[tuple[int, int]] = []
    for low, high in sorted(map(parse_range, words_of(frames) or [""])):
        if merged and low <= merged[-1][1] + 1:
            low, high = merged[-1][0], max(high, merged.pop()[1])
        merged.append((low, high))
    return tuple(merged)


def _common(some: Ranges, others: Ranges) -> Ranges:
    found, rest = [], list(reversed(others))
    for low, high in some:
        while rest and rest[-1][0] <= high:
            found.append((max(low, rest[-1][0]), min(high, rest[-1][1])))
            if rest[-1][1] > high:
                break
            rest.pop()
    return tuple((low, high) for low, high in found if low <= high)


def parse_time(time: TimeRange) -> tuple[float, float]:
    """Either end may be left open."""
    match = re.fullmatch(f"{SECONDS}-{SECONDS}", time.lower()) if isinstance(time, str) else None
    try:
        start, end = match.groups() if match else () if isinstance(time, str) else time
        low, high = float(start or 0), math.inf if end is None else float(end)
    except (TypeError, ValueError):
        raise UsageError(f"A stretch of time is two numbers of seconds, such as 1.5-3; not {time!r}.") from None
    if not 0 <= low < high:
        raise UsageError(f"A stretch of time starts at 0 or later, and ends after that; not {low:g} to {high:g} s.")
    return low, high


def parse_rocs(rocs: RocList) -> tuple[frozenset[int], frozenset[int]]:
    """All that are meant, and those among them that were given by number."""
    words = [word.lower() for word in words_of(rocs)]
    if not words or any(not re.fullmatch("[0-9]{1,5}", word) and word not in CRATE_SETS for word in words):
        raise UsageError(f"ROCs are numbers, ecal or pcal, such as 7,25; not {','.join(words)!r}.")
    numbers = frozenset(int(word) for word in words if word not in CRATE_SETS)
    return numbers.union(*(CRATE_SETS.get(word, ()) for word in words)), numbers

"""The options of `evio2arrow simulate` to a scenario, and its run."""

import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, cast

from evio2arrow.errors import UsageError
from evio2arrow.simulate.faults import ADDRESSES, HOT_CHANNEL
from evio2arrow.simulate.files import Speed, write_run
from evio2arrow.simulate.scenario import (
    FRAME_NS,
    ODD_AND_EVEN,
    RUN_791_CRATES,
    RUN_791_DCRB_WORDS,
    RUN_791_HITS,
    Crate,
    Fault,
    FaultKind,
    Flaw,
    LayoutName,
    Scenario,
)
from evio2arrow.simulate.truth import save_truth
from evio2arrow.store.location import PathLike

MAX_PER_FRAME, MAX_COUNTER = 1_000_000, (1 << 31) - 1
SLOT_PORTS = dict(zip([*range(10, 2, -1), *range(13, 21)], [*ODD_AND_EVEN[0], *ODD_AND_EVEN[1]], strict=True))
NUMBER = r"[0-9]{1,10}(?:\.[0-9]*)?|\.[0-9]+"
MOMENT = rf"[0-9]{{1,10}}f|{NUMBER}"
FAULT = re.compile(rf"(\w+)((?::[0-9]{{1,5}})*)(?:@({MOMENT})(?:-({MOMENT}))?)?")


class Simulated(NamedTuple):
    scenario: Scenario
    paths: list[Path]  # of the files that hold data
    n_bytes: int


def simulate_run(
    folder: PathLike,
    *,
    frames: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    run: int | None = None,
    rocs: str | Iterable[int] = (),
    hits: float = RUN_791_HITS,
    dcrb_words: float = RUN_791_DCRB_WORDS,
    real_rates: bool = False,
    real_charges: bool = False,
    dead: Iterable[str] = (),
    hot: Iterable[str] = (),
    coincidences: float = 0,
    showers: float = 0,
    shower_channels: int = 12,
    shower_rocs: str | Iterable[int] = (),
    delays: float = 0,
    gains: float = 0,
    layout: str = "stripes",
    stripes: int = 4,
    big_endian: bool = False,
    flaws: Iterable[str] = (),
    window_frames: int = 100,
    faults: Iterable[str] = (),
    live: bool = False,
    speed: str | float | None = None,
    truth: PathLike | None = None,
) -> Simulated:
    """Writes a simulated run. The arguments are the command's options; docs/simulator.md has them."""
    scenario = Scenario(
        n_frames=_n_frames(frames, seconds),
        seed=int(_within("seed", seed, 0, math.inf)),
        run=int(_within("run", _run_in_name(folder) if run is None else run, 0, MAX_COUNTER)),
        crates=_crates(_rocs(rocs)),
        hits_per_frame=_within("hits", hits, 0, MAX_PER_FRAME),
        dcrb_words_per_frame=_within("dcrb-words", dcrb_words, 0, MAX_PER_FRAME),
        real_rates=real_rates,
        real_charges=real_charges,
        planted_rates=_planted_rates(dead, hot),
        coincidences_per_frame=_within("coincidences", coincidences, 0, MAX_PER_FRAME),
        showers_per_frame=_within("showers", showers, 0, 10_000),
        shower_channels=shower_channels,
        shower_rocs=_rocs(shower_rocs),
        max_delay_ns=_within("delays", delays, 0, 10_000),
        gain_spread=_within("gains", gains, 0, 1),
        layout=cast(LayoutName, layout),
        n_stripes=int(_within("stripes", stripes, 1, 100_000)),
        byte_order=">" if big_endian else "<",
        flaws=cast(tuple[Flaw, ...], tuple(flaws)),
        frames_per_window=int(_within("window-frames", window_frames, 1, MAX_COUNTER)),
        faults=tuple(map(_fault, faults)),
    )
    if speed is not None and not live:
        raise UsageError("--speed needs --live.")
    paths = write_run(folder, scenario, speed=_speed(speed) if live else None)
    if truth is not None:
        save_truth(Path(truth), scenario)
    return Simulated(scenario, paths, sum(path.stat().st_size for path in paths))


def _within(option: str, value: float, low: float, high: float) -> float:
    if not low <= value <= high:
        raise UsageError(f"--{option} must be from {low:,} to {high:,}, not {value}.")
    return value


def _n_frames(frames: int | None, seconds: float | None) -> int:
    if seconds is None:
        return int(_within("frames", Scenario.n_frames if frames is None else frames, 1, MAX_COUNTER))
    if frames is not None:
        raise UsageError("Give either --frames or --seconds.")
    return max(_frames_in(_within("seconds", seconds, 0, 100_000)), 1)


def _frames_in(seconds: float) -> int:
    """Those that start before this time."""
    return -(-round(seconds * 1e9) // FRAME_NS)


def _run_in_name(folder: PathLike) -> int:
    match = re.search(r"run[_-]?([0-9]{1,9})(?![0-9])", Path(folder).name, re.IGNORECASE)
    return int(match[1]) if match else Scenario.run


def _rocs(rocs: str | Iterable[int]) -> tuple[int, ...]:
    if not isinstance(rocs, str):
        return tuple(rocs)
    if not re.fullmatch(r"([0-9]{1,5}(,[0-9]{1,5})*)?", rocs):
        raise UsageError(f"ROCs are numbers with commas between them, such as 7,25; not {rocs!r}.")
    return tuple(map(int, re.findall("[0-9]+", rocs)))


def _crates(rocs: tuple[int, ...]) -> tuple[Crate, ...]:
    known = [crate.roc for crate in RUN_791_CRATES]
    if unknown := set(rocs) - set(known):
        raise UsageError(f"The simulated detector has no ROC {min(unknown)}, only {', '.join(map(str, known))}.")
    return tuple(crate for crate in RUN_791_CRATES if crate.roc in rocs or not rocs)


def _with_port(address: str) -> str:
    """In place of a slot, as in 7:slot9:12."""
    if not (match := re.search(r"(?<=[0-9]:)slot([0-9]{1,5})", address)):
        return address
    if (port := SLOT_PORTS.get(int(match[1]))) is None:
        raise UsageError(f"{address}: boards stand in the slots 3 to 10 and 13 to 20.")
    return address.replace(match[0], str(port), 1)


def _planted_rates(dead: Iterable[str], hot: Iterable[str]) -> dict[tuple[int, int, int], float]:
    rates: dict[tuple[int, int, int], float] = {}
    for factor, texts in ((0, dead), (HOT_CHANNEL, hot)):
        for text in texts:
            if not (match := re.fullmatch(r"([0-9]{1,5}):([0-9]{1,5}):([0-9]{1,5})", _with_port(text))):
                raise UsageError(f"A channel is ROC:PORT:CHANNEL, such as 7:3:12 or 7:slot9:12; not {text!r}.")
            if rates.setdefault((int(match[1]), int(match[2]), int(match[3])), factor) != factor:
                raise UsageError(f"Channel {text} cannot be both dead and hot.")
    return rates


def _fault(text: str) -> Fault:
    if not (match := FAULT.fullmatch(_with_port(text))):
        raise UsageError(f"A fault is KIND:WHERE@FROM-TO, such as silent:7@1.5-3 or lost@100f-110f; not {text!r}.")
    kind, numbers = cast(FaultKind, match[1]), [int(number) for number in match[2].split(":")[1:]]
    names = ADDRESSES.get(kind, ("roc",))
    if len(numbers) > len(names):
        raise UsageError(f"The fault {text} has too many numbers in its address.")
    stop = _frame_at(match[4]) if match[4] else None
    return Fault(kind, _frame_at(match[3] or "0"), stop, **dict(zip(names, numbers, strict=False)))


def _frame_at(moment: str) -> int:
    return int(moment[:-1]) if moment.endswith("f") else _frames_in(float(moment))


def _speed(speed: str | float | None) -> Speed:
    if speed is None:
        return Speed()
    match = re.fullmatch(rf"({NUMBER}) *(MB/s)?", speed if isinstance(speed, str) else f"{speed:.12f}", re.IGNORECASE)
    if not match or not float(match[1]):
        raise UsageError(f"--speed is seconds of data per second, such as 0.5, or a rate such as 20MB/s; not {speed}.")
    return Speed(math.inf, 1e6 * float(match[1])) if match[2] else Speed(float(match[1]), math.inf)

"""What is known of a file's crates. A part starts from a sample of the first frames, and learns as it reads."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from evio2arrow import schema
from evio2arrow.arrays import Array, distinct
from evio2arrow.decode.clocks import Offset, long_frames, steady_offsets
from evio2arrow.decode.frames import Clock, read_clock
from evio2arrow.decode.hits import Hits
from evio2arrow.decode.payloads import Payloads
from evio2arrow.decode.ports import bank_modules, foreign_crates
from evio2arrow.decode.report import Reporter
from evio2arrow.evio import words as w
from evio2arrow.evio.tree import Tree
from evio2arrow.findings import Finding, Findings

NO_FADC250 = w.MAP_MODULE.max  # the module of a bank that claims to be an fADC250's and cannot be


@dataclass(frozen=True)
class FileTraits:
    allows_long_frames: bool = False  # the user's choice
    hits_are_swapped: bool = False
    foreign_crates: dict[int, int] = field(default_factory=dict)
    long_frames: dict[int, int] = field(default_factory=dict)  # their ticks, by ROC
    offsets: tuple[Offset, ...] = ()

    def after(self, tree: Tree) -> "FileTraits":
        offsets = {(each.roc, each.frames, bool(each.ticks)): each for each in (*steady_offsets(tree), *self.offsets)}
        return replace(
            self,
            foreign_crates=self.foreign_crates | foreign_crates(tree),
            long_frames={} if self.allows_long_frames else self.long_frames | long_frames(tree),
            offsets=tuple(offsets.values()),
        )


class Crates:
    """Tells the time of each frame and the module of each bank. What concerns the whole input goes into `counts`."""

    def __init__(self, traits: FileTraits, findings: Findings, counts: Counter[str]) -> None:
        self.traits, self._findings, self._counts = traits, findings, counts
        self._refused: set[int] = set()

    def read(self, tree: Tree) -> tuple[Clock, Array]:
        self.traits = traits = self.traits.after(tree)
        self._counts.update("offset {} {} {}".format(*offset) for offset in traits.offsets)
        module = bank_modules(tree, traits.foreign_crates)
        if traits.long_frames:
            self._refuse_long_frames(tree, module)
        return read_clock(tree, traits.offsets), module

    def _refuse_long_frames(self, tree: Tree, module: Array) -> None:
        rocs = w.TAG.read(tree.roc_header[tree.bank_roc])
        is_refused = np.isin(rocs, list(self.traits.long_frames)) & (module == schema.FADC250)
        module[is_refused] = NO_FADC250
        self._counts["long_frame_words"] += int(tree.bank_size[is_refused].sum())
        for roc in sorted(set(distinct(rocs[is_refused & (tree.bank_size > 0)]).tolist()) - self._refused):
            self._refused.add(roc)
            self._counts["long_frame_findings"] += 1
            message = (
                f"frames are {self.traits.long_frames[roc]:,} ticks long and an fADC250's times end at 65,532 ns, so "
                "these words are another board's and give no hits; `convert --long-frames` takes them for hits"
            )
            self._findings.add(Finding("long_frames", "error", message, roc=roc))


def sample_traits(tree: Tree, traits: FileTraits) -> FileTraits:
    crates = Crates(traits, Findings(), Counter())
    clock, module = crates.read(tree)
    payloads = Payloads(tree, clock, module == schema.FADC250)
    is_swapped = Hits(tree, payloads, False, Reporter(tree, clock.frame, Findings())).is_swapped
    return replace(crates.traits, hits_are_swapped=bool(2 * is_swapped.sum() > len(is_swapped)))


def offset_findings(counts: Counter[str]) -> Iterator[Finding]:
    """One for each ROC, from the counts of all parts. An offset of the clock says more than one of the counter."""
    seen = [Offset(*map(int, key.split()[1:])) for key, _ in counts.most_common() if key.startswith("offset ")]
    by_roc: dict[int, Offset] = {}
    for offset in sorted(seen, key=lambda offset: not offset.ticks):
        by_roc.setdefault(offset.roc, offset)
    for roc, frames, ticks in sorted(by_roc.values()):
        counter = f"its frame counter is {frames:+,} from the builder's"
        if ticks:
            message = f"the ROCs' clocks differ: this one's is {ticks:+,} ticks from the builder's, and {counter}"
            yield Finding("roc_clock_offset", "warning", message, roc=roc)
        else:
            yield Finding("roc_counter_offset", "info", f"{counter}, which its hits have", roc=roc)

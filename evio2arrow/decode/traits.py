"""What a part needs to know of its whole file. It is sampled from the first frames."""

from dataclasses import dataclass, field

from evio2arrow import schema
from evio2arrow.decode.fadc250 import Hits
from evio2arrow.decode.frames import read_clock
from evio2arrow.decode.payloads import Payloads
from evio2arrow.decode.ports import bank_modules, foreign_crates
from evio2arrow.decode.report import Reporter
from evio2arrow.evio.tree import Tree
from evio2arrow.findings import Findings


@dataclass(frozen=True)
class FileTraits:
    foreign_crates: dict[int, int] = field(default_factory=dict)
    hits_are_swapped: bool = False


def sample_traits(tree: Tree) -> FileTraits:
    clock = read_clock(tree)
    payloads = Payloads(tree, clock, bank_modules(tree, foreign_crates(tree)) == schema.FADC250)
    is_swapped = Hits(tree, payloads, False, Reporter(tree, clock.frame, Findings())).is_swapped
    return FileTraits(foreign_crates(tree), bool(2 * is_swapped.sum() > len(is_swapped)))

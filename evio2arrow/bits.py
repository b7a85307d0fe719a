"""A field of a word. One `Bits` serves reading and writing, on integers and on numpy arrays."""

from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

if TYPE_CHECKING:
    from numpy.typing import NDArray

Words = TypeVar("Words", int, "NDArray[Any]")


class Bits(NamedTuple):
    """Bits `high` down to `low`, both included."""

    high: int
    low: int

    @property
    def max(self) -> int:
        return (1 << (self.high - self.low + 1)) - 1

    def read(self, words: Words) -> Words:
        values: Words = (words >> self.low if self.low else words) & self.max
        return values

    def pack(self, values: Words) -> Words:
        words: Words = values << self.low
        return words

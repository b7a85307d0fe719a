"""A field of a word. One `Bits` serves reading and writing, on integers and on numpy arrays."""

from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from numpy.typing import NDArray

Words = TypeVar("Words", int, "NDArray[Any]")


class Bits:
    """Bits `high` down to `low`, both included."""

    def __init__(self, high: int, low: int) -> None:
        self.high, self.low, self.max = high, low, (1 << (high - low + 1)) - 1

    def read(self, words: Words) -> Words:
        values: Words = (words >> self.low if self.low else words) & self.max
        return values

    def pack(self, values: Words) -> Words:
        words: Words = values << self.low
        return words

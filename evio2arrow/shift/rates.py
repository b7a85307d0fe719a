"""Each crate's rate over the last seconds of data. It adds those of its boards, each over its stream's live time."""

from typing import Any

import numpy as np

from evio2arrow.arrays import Array, distinct
from evio2arrow.shift.boards import WORDS, Boards, Step, ratio, widened

N_BUCKETS, COURSE_POINTS = 256, 32


class Rates:
    def __init__(self, boards: Boards, last_ticks: float) -> None:
        self._boards, self._width = boards, last_ticks / N_BUCKETS
        self._buckets: dict[int, Array] = {}  # by board: hits, other words and live time

    def add(self, step: Step) -> None:
        sums = np.stack([step.counts[..., :WORDS].sum(axis=2), step.counts[..., WORDS], step.live_s], axis=2)
        for bucket, added in zip((step.ticks // self._width).tolist(), sums, strict=True):
            self._buckets[bucket] = added + widened(self._buckets.get(bucket, added[:0]), len(added))
        oldest = max(self._buckets) - N_BUCKETS
        self._buckets = {bucket: sums for bucket, sums in self._buckets.items() if bucket > oldest}

    def figures(self) -> dict[str, Any]:
        """As the fields of an update."""
        if not self._buckets:
            return {}
        rocs, buckets = (
            self._boards.rocs,
            np.array([widened(self._buckets[key], len(self._boards)) for key in sorted(self._buckets)]),
        )
        crates = distinct(rocs)

        def by_crate(stretch: Array) -> Array:
            sums = stretch.sum(axis=0)
            rates: Array = (crates[:, None] == rocs) @ ratio(sums[:, :2], sums[:, 2:])
            return rates

        hits, words = (dict(zip(crates.tolist(), column, strict=True)) for column in by_crate(buckets).T.tolist())
        points = [by_crate(each).sum(axis=1) for each in np.array_split(buckets, min(len(buckets), COURSE_POINTS))]
        courses = dict(zip(crates.tolist(), np.transpose(points).tolist(), strict=True))
        return {"rates_hz": hits, "word_rates_hz": {roc: hz for roc, hz in words.items() if hz}, "courses_hz": courses}

"""An update as a terminal's screen. The alarms stand first, and the crates take the room that is left."""

import time
from collections.abc import Iterator

from rich.text import Text

from evio2arrow.shift.update import Update

BARS = "▁▂▃▄▅▆▇█"
CRATE_WIDTH = 24  # all but the course
LEAST_ALARM_LINES = 3


def lines(update: Update, width: int, height: int) -> Iterator[Text]:
    head = list(_head(update))
    room = height - len(head) - 2
    n_columns = min(-(-len(update.rates_hz) // max(room - LEAST_ALARM_LINES, 1)) or 1, max(width // CRATE_WIDTH, 1))
    crates = list(_crates(update, n_columns, width // n_columns))[: max(room - LEAST_ALARM_LINES, 0) + 1]
    for line in [*head, *_alarms(update, room - len(crates) + 1), Text(), *crates]:
        line.truncate(width, overflow="ellipsis")
        yield line


def _head(update: Update) -> Iterator[Text]:
    run = "Waiting for data" if update.run is None else f"Run {update.run}"
    yield Text.assemble((run, "bold"), f"  {time.strftime('%X')}  {update.folder} → {update.dataset}")
    lost = f"{update.n_lost_frames:,} lost" + (f", {update.lost_share:.2%} lately" if update.lost_share else "")
    yield Text(f"{update.n_frames:,} frames ({lost}), {update.n_hits:,} hits")
    yield Text(
        f"Behind: the screen by {update.unread_bytes / 1e6:,.0f} MB, the dataset by {update.dataset_age_s:,.0f} s"
    )
    yield Text()


def _alarms(update: Update, room: int) -> Iterator[Text]:
    shown = update.alarms if len(update.alarms) <= room else update.alarms[: max(room - 1, 0)]
    for alarm in shown:
        yield Text.assemble((" ALARM ", "bold white on red"), (f" {alarm.message}", "bold"))
    if n_more := len(update.alarms) - len(shown):
        yield Text(f"and {n_more:,} more alarms; --json lists all", "bold red")
    if not update.alarms:
        yield Text("No alarm", "green")


def _crates(update: Update, n_columns: int, width: int) -> Iterator[Text]:
    cells = [_crate(update, roc, width - CRATE_WIDTH) for roc in update.rates_hz]
    if cells:
        yield Text(f"{'ROC':>5}{'rate':>11}        over the last {update.last_s:.3g} s of data", "dim")
    n_rows = -(-len(cells) // n_columns)
    yield from (Text().join(cells[row::n_rows]) for row in range(n_rows))


def _crate(update: Update, roc: int, room: int) -> Text:
    words, course = update.word_rates_hz.get(roc, 0), update.courses_hz[roc]
    rate = f"{_in_hz(update.rates_hz[roc] or words)} {'' if update.rates_hz[roc] or not words else 'words':6}"
    bars = "".join(BARS[round(hz / max(course) * (len(BARS) - 1))] if hz else "_" for hz in course)
    is_named = any(alarm.roc == roc for alarm in update.alarms)
    return Text.assemble(
        f"{roc:>5}{rate:>18} ", (bars[-room:].ljust(room) if room > 0 else "", "red" if is_named else "cyan")
    )


def _in_hz(rate: float) -> str:
    scale, unit = next(
        ((scale, unit) for scale, unit in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if rate >= scale), (1, " ")
    )
    return f"{rate / scale:.1f} {unit}Hz"

"""The channels that `--exclude` leaves out: those of a file, or those that `channels` finds hot."""

from evio2arrow.analysis.channel_files import read_excluded
from evio2arrow.errors import warn
from evio2arrow.schema import N_CHANNELS
from evio2arrow.source.source import Source
from evio2arrow.store.location import PathLike

BY_ROC = f"SELECT roc, list(port * {N_CHANNELS} + channel ORDER BY port, channel)"


def excluded_channels(source: Source, exclude: PathLike | None) -> dict[int, list[int]]:
    """By ROC, as `port * N_CHANNELS + channel`. A file named hot is `./hot`, or a `Path`."""
    engine = source.engine
    if exclude is None:
        return {}
    if exclude == "hot":
        return dict(engine.rows(f"{BY_ROC} FROM channels() WHERE status = 'hot' GROUP BY roc"))
    engine.register("listed", listed := read_excluded(exclude, engine))
    engine.sql(f"CREATE OR REPLACE VIEW all_ports AS {source.views.stored('ports')}")  # whatever the selection
    known = engine.rows(f"""{BY_ROC} FROM listed SEMI JOIN (FROM all_ports WHERE module_id = 0) USING (roc, port)
        WHERE channel < {N_CHANNELS} GROUP BY roc""")
    if n_unknown := listed.num_rows - sum(len(channels) for _, channels in known):
        warn(f"{exclude}: {n_unknown:,} of its {listed.num_rows:,} channels are not in this run.")
    return dict(known)

"""The state of every fADC250 channel."""

import pyarrow as pa

from evio2arrow.query.engine import literal
from evio2arrow.query.summary import Summary


def channel_statuses(summary: Summary) -> pa.Table:
    """The rows of the macro `channel_status`, from the summary's histograms: `hits` is not read again."""
    engine = summary.source.engine
    engine.register("channel_bins", summary.tables["time"])
    return engine.table(f"""
        WITH counts AS (
            SELECT {summary.source.manifests[0].run} AS run, roc, port, channel, sum(n_hits) AS n_hits
            FROM channel_bins GROUP BY ALL
        )
        FROM channel_status('counts', tick_ns := {literal(summary.tick_ns)})""")

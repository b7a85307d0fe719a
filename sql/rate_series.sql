-- Rate against time as one list for each fADC250 channel, port, ROC and run, from the rows of `binned_scalers`.
-- Null stands for all in the address, and for no live time in the lists.  `merge` bins become one.
--     WITH counts AS (FROM binned_scalers()) FROM rate_series('counts') WHERE port IS NULL;
CREATE OR REPLACE MACRO rate_series(count_source, port_source := 'ports', bins := 256, merge := 1, tick_ns := 1) AS TABLE
WITH boards AS MATERIALIZED (SELECT DISTINCT run, roc, stream, port FROM query_table(port_source) WHERE module_id = 0),
counted AS (
    SELECT run, roc, stream, port, bin // merge AS bin, unnest(range(16))::INTEGER AS channel, unnest(n_hits) AS n
    FROM query_table(count_source)
),
timed AS (
    SELECT run, roc, port, channel, bin, live_time_s, sum(n) AS n_hits
    FROM boards CROSS JOIN range((bins - 1) // merge + 1) AS every(bin)
    LEFT JOIN stream_frames(bins := bins, tick_ns := tick_ns, merge := merge) USING (run, roc, stream, bin)
    CROSS JOIN (SELECT range::INTEGER AS channel FROM range(16))
    LEFT JOIN counted USING (run, roc, stream, port, channel, bin)
    GROUP BY run, bin, live_time_s, ROLLUP (roc, port, channel)
)
SELECT run, roc, port, channel, list(rate_hz ORDER BY bin) AS rate_hz, list(variance ORDER BY bin) AS variance
FROM summed_rates('timed')
GROUP BY ALL;

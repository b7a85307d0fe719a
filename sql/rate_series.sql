-- Rate against time as one list for each fADC250 channel, port, ROC and run, from counts by `rate_bin`.
-- Each channel's rate is over its own stream's live time, and null where that has none.  `merge` bins become one.
--     WITH counts AS (SELECT 791 AS run, * FROM channel_hists(0, 6553600) WHERE kind = 2) FROM rate_series('counts', 65536) WHERE port IS NULL;
CREATE OR REPLACE MACRO rate_series(count_source, frame_period_ns, port_source := 'ports', frame_source := 'frames', bins := 256, merge := 1) AS TABLE
WITH boards AS MATERIALIZED (SELECT DISTINCT run, roc, stream, port FROM query_table(port_source) WHERE module_id = 0),
live AS (
    SELECT run, roc, port, bin // merge AS step, sum(n_live_frames) * frame_period_ns * 1e-9 AS live_time_s
    FROM boards JOIN stream_frames(source := frame_source, bins := bins) USING (run, roc, stream)
    GROUP BY run, roc, port, step
),
counted AS (
    SELECT run, roc, port, channel, bin // merge AS step, sum(n_hits)::BIGINT AS n FROM query_table(count_source) GROUP BY ALL
),
rates AS (
    SELECT run, roc, port, channel, step, sum(coalesce(n, 0) / nullif(live_time_s, 0)) AS rate
    FROM (SELECT DISTINCT run, roc, port FROM boards)
    CROSS JOIN range((bins - 1) // merge + 1) AS steps(step)
    LEFT JOIN live USING (run, roc, port, step)
    CROSS JOIN (SELECT range::INTEGER AS channel FROM range(16))
    LEFT JOIN counted USING (run, roc, port, channel, step)
    GROUP BY run, step, ROLLUP (roc, port, channel)
)
SELECT run, roc, port, channel, list(rate ORDER BY step) AS rate_hz
FROM rates
GROUP BY ALL;

-- Hit rate against time for each ROC, over each stream's own live time.  One row per ROC and bin; null where it was not live.
--     WITH big AS (FROM hits WHERE charge > 1000) FROM rate_hist(source := 'big', bins := 32) WHERE roc = 7;
CREATE OR REPLACE MACRO rate_hist(source := 'hits', frame_source := 'frames', bins := 256, tick_ns := 1) AS TABLE
WITH axis AS MATERIALIZED (FROM live_time(source := frame_source, tick_ns := tick_ns)),
live AS MATERIALIZED (FROM stream_frames(source := frame_source, bins := bins)),
counted AS (
    SELECT run, roc, stream, rate_bin(timestamp, first_timestamp, last_timestamp, bins) AS bin, sum(n) AS n
    FROM (SELECT run, roc, stream, timestamp, count(*) AS n FROM query_table(source) GROUP BY ALL) JOIN axis USING (run)
    GROUP BY ALL
),
rates AS (
    SELECT run, roc, bin, max(n_live_frames) AS n_live, sum(n)::BIGINT AS n_roc_hits,
        sum(coalesce(n, 0) / nullif(n_live_frames * frame_period_ns * 1e-9, 0)) AS roc_rate_hz
    FROM live LEFT JOIN counted USING (run, roc, stream, bin) JOIN axis USING (run)
    GROUP BY ALL
)
SELECT run, roc, bin, start_ns, end_ns,
    coalesce(n_live, 0) AS n_live_frames, coalesce(n_roc_hits, 0) AS n_hits, roc_rate_hz AS rate_hz
FROM (SELECT DISTINCT run, roc FROM live)
JOIN rate_bins(source := frame_source, bins := bins, tick_ns := tick_ns) USING (run)
LEFT JOIN rates USING (run, roc, bin)
ORDER BY run, roc, bin;

-- Each run's time axis and its rate, from `frames` alone.  One row per bin; the rate is null where there is no frame.
--     SELECT start_ns / 1e9 AS seconds, rate_hz FROM rate_bins(bins := 64);
CREATE OR REPLACE MACRO rate_bins(source := 'frames', bins := 256, tick_ns := 1) AS TABLE
WITH axis AS MATERIALIZED (FROM live_time(source := source, tick_ns := tick_ns)),
counted AS (
    SELECT run, rate_bin(timestamp, first_timestamp, last_timestamp, bins) AS bin,
        count(*) AS n_frames, sum(n_hits)::BIGINT AS n_hits
    FROM (SELECT run, timestamp, n_hits FROM query_table(source))
    JOIN (SELECT run, first_timestamp, last_timestamp FROM axis) USING (run)
    GROUP BY ALL
)
SELECT run, bin,
    bin * greatest(last_timestamp::DOUBLE - first_timestamp, 1) / bins * tick_ns AS start_ns,
    (bin + 1) * greatest(last_timestamp::DOUBLE - first_timestamp, 1) / bins * tick_ns AS end_ns,
    coalesce(counted.n_frames, 0) AS n_frames,
    coalesce(counted.n_hits, 0) AS n_hits,
    counted.n_hits / nullif(counted.n_frames * frame_period_ns * 1e-9, 0) AS rate_hz
FROM axis CROSS JOIN range(bins) AS every(bin) LEFT JOIN counted USING (run, bin)
ORDER BY run, bin;

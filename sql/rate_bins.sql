-- Each run's hit rate against time.  One row per bin; the rate is null where there is no live frame.
--     SELECT start_ns / 1e9 AS seconds, rate_hz FROM rate_bins(bins := 64);
CREATE OR REPLACE MACRO rate_bins(source := 'frames', bins := 256, tick_ns := 1) AS TABLE
WITH timed AS (
    SELECT run, bin, n_hits, live_time_s
    FROM stream_frames(source := source, bins := bins, tick_ns := tick_ns)
    LEFT JOIN stream_hits(frame_source := source, bins := bins) USING (run, roc, stream, bin)
)
SELECT run, bin, start_ns, end_ns, n_frames, coalesce(n_hits, 0) AS n_hits, rate_hz
FROM time_bins(source := source, bins := bins, tick_ns := tick_ns) LEFT JOIN summed_rates('timed') USING (run, bin)
ORDER BY run, bin;

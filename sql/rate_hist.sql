-- Hit rate against time for each ROC, over each stream's own live time.  One row per ROC and bin; null where it was not live.
--     WITH big AS (FROM hits WHERE charge > 1000) FROM rate_hist(source := 'big', bins := 32) WHERE roc = 7;
CREATE OR REPLACE MACRO rate_hist(source := NULL, frame_source := 'frames', bins := 256, tick_ns := 1) AS TABLE
WITH live AS MATERIALIZED (FROM stream_frames(source := frame_source, bins := bins, tick_ns := tick_ns)),
timed AS (
    SELECT run, roc, bin, n_hits, live_time_s
    FROM live LEFT JOIN stream_hits(source := source, frame_source := frame_source, bins := bins) USING (run, roc, stream, bin)
)
SELECT run, roc, bin, start_ns, end_ns, coalesce(n_live, 0) AS n_live_frames, coalesce(n_hits, 0) AS n_hits, rate_hz
FROM (SELECT DISTINCT run, roc FROM live)
JOIN time_bins(source := frame_source, bins := bins, tick_ns := tick_ns) USING (run)
LEFT JOIN (SELECT run, roc, bin, max(n_live_frames) AS n_live FROM live GROUP BY ALL) USING (run, roc, bin)
LEFT JOIN summed_rates('timed') USING (run, roc, bin)
ORDER BY run, roc, bin;

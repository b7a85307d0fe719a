-- The frames in which each stream was live, in each rate bin.  One row per stream and bin that has any.
--     FROM stream_frames(bins := 1);
CREATE OR REPLACE MACRO stream_frames(source := 'frames', bins := 256) AS TABLE
WITH axis AS (SELECT run, min(timestamp) AS first_tick, max(timestamp) AS last_tick FROM query_table(source) GROUP BY run),
alike AS (
    SELECT run, rate_bin(timestamp, first_tick, last_tick, bins) AS bin, live_streams, count(*) AS n_frames
    FROM query_table(source) JOIN axis USING (run)
    GROUP BY ALL
)
SELECT run, (code // 16)::INTEGER AS roc, (code % 16)::INTEGER AS stream, bin, sum(n_frames)::BIGINT AS n_live_frames
FROM (SELECT run, bin, unnest(live_streams) AS code, n_frames FROM alike)
GROUP BY ALL;

-- The live time of each stream in each rate bin, by which every rate is divided.  `merge` bins become one.
--     FROM stream_frames(bins := 1);
CREATE OR REPLACE MACRO stream_frames(source := 'frames', bins := 256, tick_ns := 1, merge := 1) AS TABLE
WITH alike AS (
    SELECT run, bin // merge AS bin, frame_period_ticks, live_streams, count(*) AS n_frames
    FROM placed(source, bins := bins) GROUP BY ALL
)
SELECT run, (code // 16)::INTEGER AS roc, (code % 16)::INTEGER AS stream, bin, sum(n_frames)::BIGINT AS n_live_frames,
    seconds(n_live_frames, frame_period_ticks, tick_ns) AS live_time_s
FROM (SELECT run, bin, frame_period_ticks, unnest(live_streams) AS code, n_frames FROM alike)
GROUP BY run, code, bin, frame_period_ticks;

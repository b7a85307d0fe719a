-- The time that each run spans and the time that its live frames record.  One stripe of four records a quarter.
-- Epochs add up.  The rate adds those of the streams, each over its own live time.
--     FROM live_time(tick_ns := 4);
CREATE OR REPLACE MACRO live_time(source := 'frames', tick_ns := 1) AS TABLE
WITH spanned AS (
    SELECT run, count(*) AS n_frames, count(*) FILTER (len(live_streams) > 0) AS n_live_frames,
        sum(n_hits)::BIGINT AS n_hits, min(tick) AS low, max(tick) AS high
    FROM run_frames(source := source) GROUP BY run
),
sent AS (
    SELECT run, roc, stream, n_words AS n_hits FROM ports WHERE module_id = 0 AND source = 'frames'
    UNION ALL
    SELECT run, roc, stream, ch0 + ch1 + ch2 + ch3 + ch4 + ch5 + ch6 + ch7 + ch8 + ch9 + ch10 + ch11 + ch12 + ch13 + ch14 + ch15
    FROM query_table(if(source = 'frames', 'no_scalers', 'scalers'))
    SEMI JOIN query_table(source) USING (run, file, event_index)
),
timed AS (
    SELECT run, n_hits, live_time_s
    FROM stream_frames(source := source, bins := 1, tick_ns := tick_ns) LEFT JOIN sent USING (run, roc, stream)
)
SELECT run, n_frames, spanned.n_hits, first_timestamp + (low - first_tick) AS first_timestamp,
    last_timestamp - (last_tick - high) AS last_timestamp, frame_period_ticks * tick_ns AS frame_period_ns,
    ((high - low)::DOUBLE * tick_ns + frame_period_ns) * 1e-9 AS duration_s,
    seconds(n_live_frames, frame_period_ticks, tick_ns) AS live_time_s, rate_hz, n_live_frames
FROM spanned JOIN run_timelines USING (run) LEFT JOIN (SELECT run, rate_hz FROM summed_rates('timed')) USING (run)
ORDER BY run;

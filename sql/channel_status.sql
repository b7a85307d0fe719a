-- Each fADC250 channel's rate over its stream's live time, and its status, from counts such as those of `occupancy`.
-- A channel is hot above `hot_factor` times the median rate of its crate's channels that fired, if chance cannot explain it.
--     WITH counts AS (FROM occupancy()) FROM channel_status('counts') WHERE status != 'ok';
CREATE OR REPLACE MACRO channel_status(count_source, port_source := 'ports', frame_source := 'frames', hot_factor := 10, tick_ns := 1) AS TABLE
WITH boards AS (
    SELECT run, roc, port, coalesce(sum(n_live_frames), 0)::BIGINT AS n_live_frames
    FROM (SELECT DISTINCT run, roc, stream, port FROM query_table(port_source) WHERE module_id = 0)
    SEMI JOIN (FROM per_port(source := port_source) WHERE module_id = 0 OR n_hits > 0) USING (run, roc, port)
    LEFT JOIN stream_frames(source := frame_source, bins := 1) USING (run, roc, stream)
    GROUP BY ALL
),
counted AS (
    SELECT run, roc, port, channel, coalesce(n_hits, 0)::BIGINT AS n_hits, n_live_frames
    FROM boards CROSS JOIN (SELECT range::INTEGER AS channel FROM range(16))
    LEFT JOIN (SELECT run, roc, port, channel, n_hits FROM query_table(count_source)) USING (run, roc, port, channel)
),
compared AS (
    -- In frames, not seconds: a single frame has no period.
    SELECT *, sum(n_hits) OVER (PARTITION BY run, roc, port) AS n_board_hits,
        n_live_frames * median(nullif(n_hits, 0) / nullif(n_live_frames, 0)) OVER (PARTITION BY run, roc) AS n_usual
    FROM counted
)
SELECT run, roc, port, slot(port) AS slot, channel, n_hits,
    n_live_frames * frame_period_ns * 1e-9 AS live_time_s,
    n_hits / nullif(live_time_s, 0) AS rate_hz,
    n_hits / nullif(n_usual, 0) AS times_median,
    CASE WHEN n_board_hits = 0 THEN 'silent board'
        WHEN n_hits = 0 THEN 'dead'
        WHEN times_median > hot_factor AND n_hits > n_usual + 5 * sqrt(n_usual) THEN 'hot'
        ELSE 'ok'
    END AS status
FROM compared LEFT JOIN (SELECT run, frame_period_ns FROM live_time(source := frame_source, tick_ns := tick_ns)) USING (run)
ORDER BY run, roc, port, channel;

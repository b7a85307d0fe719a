-- Each fADC250 channel's rate over its stream's live time, and its status, from counts such as those of `occupancy`.
-- A channel is hot above `hot_factor` times the median rate of its crate's channels that fired, if chance cannot explain it,
-- or else above `hot_above` hits per frame.  One with no hit is dead if the crate's quietest tenth would have had 15.
--     WITH counts AS (FROM occupancy()) FROM channel_status('counts') WHERE status != 'ok';
CREATE OR REPLACE MACRO channel_status(count_source, port_source := 'ports', frame_source := 'frames', hot_factor := 10, tick_ns := 1, hot_above := NULL) AS TABLE
WITH boards AS (
    SELECT run, roc, port, coalesce(sum(n_live_frames), 0)::BIGINT AS n_live_frames, coalesce(sum(live_time_s), 0) AS live_time_s
    FROM (SELECT DISTINCT run, roc, stream, port FROM query_table(port_source) WHERE module_id = 0)
    SEMI JOIN (FROM per_port(source := port_source) WHERE module_id = 0 OR n_hits > 0) USING (run, roc, port)
    LEFT JOIN stream_frames(source := frame_source, bins := 1, tick_ns := tick_ns) USING (run, roc, stream)
    GROUP BY ALL
),
counted AS (
    SELECT run, roc, port, channel, coalesce(n_hits, 0)::BIGINT AS n_hits, n_live_frames, live_time_s
    FROM boards CROSS JOIN (SELECT range::INTEGER AS channel FROM range(16))
    LEFT JOIN (SELECT run, roc, port, channel, n_hits FROM query_table(count_source)) USING (run, roc, port, channel)
),
compared AS (
    -- In frames, not seconds: a single frame has no period.
    SELECT *, sum(n_hits) OVER (PARTITION BY run, roc, port) AS n_board_hits,
        quantile_cont(nullif(n_hits, 0) / nullif(n_live_frames, 0), [0.1, 0.5]) OVER (PARTITION BY run, roc) AS per_frame,
        n_live_frames * per_frame[1] AS n_quiet, n_live_frames * per_frame[2] AS n_usual
    FROM counted
)
SELECT run, roc, port, slot(port) AS slot, channel, n_hits, live_time_s,
    n_hits / nullif(live_time_s, 0) AS rate_hz,
    n_hits / nullif(n_usual, 0) AS times_median,
    CASE WHEN n_board_hits = 0 THEN 'silent board'
        WHEN n_hits = 0 THEN if(n_quiet >= 15, 'dead', 'quiet')
        WHEN coalesce(n_hits > hot_above::DOUBLE * n_live_frames, times_median > hot_factor AND n_hits > n_usual + 5 * sqrt(n_usual)) THEN 'hot'
        ELSE 'ok'
    END AS status
FROM compared
ORDER BY run, roc, port, channel;

-- Streams that were live in some of a run's frames and not in others.  One row per stream.
-- Where each stream is recorded by itself, they start and end a few frames apart, which `is_routine`.
--     FROM absent_streams();
CREATE OR REPLACE MACRO absent_streams(source := 'frames') AS TABLE
WITH alike AS MATERIALIZED (
    SELECT run, live_streams, count(*) AS n, min(tick) AS low, max(tick) AS high, bool_or(is_split) AS is_split,
        arg_min({file: file, byte_offset: byte_offset, frame: frame}, tick) AS earliest, arg_max(frame, tick) AS latest,
        max(frame_period_ticks) AS period
    FROM run_frames(source := source) WHERE len(live_streams) > 0 GROUP BY run, live_streams
),
streams AS (
    SELECT run, code, max(high) - min(low) < sum(n) * max(period) AS is_unbroken
    FROM (SELECT *, unnest(live_streams) AS code FROM alike) GROUP BY run, code
)
SELECT run, arg_min(earliest, low).file AS file, (code // 16)::INTEGER AS roc, (code % 16)::INTEGER AS stream,
    arg_min(earliest, low).byte_offset AS byte_offset, arg_min(earliest, low).frame AS first_frame, arg_max(latest, high) AS last_frame,
    sum(n)::BIGINT AS n_frames, min(low) AS tick, bool_or(is_split AND is_unbroken) AND n_frames <= 64 AS is_routine
FROM alike JOIN streams USING (run)
WHERE NOT list_contains(live_streams, code)
GROUP BY run, code;

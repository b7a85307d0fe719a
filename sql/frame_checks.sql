-- What the frame numbers and timestamps say: one row per run, over all its files, or per file if `by_file`.
-- A file holds one frame in `n_stripes`, and `n_stripes_present` of those stripes are there.
--     FROM frame_checks(by_file := true);
CREATE OR REPLACE MACRO frame_checks(source := 'frames', by_file := false) AS TABLE
WITH steps AS MATERIALIZED (FROM frame_steps(source := source, by_file := by_file)),
counted AS (
    SELECT run, scope, count(*) AS n_frames, arg_min(frame, number) AS first_frame, arg_max(frame, number) AS last_frame,
        min(timestamp) AS first_timestamp, max(timestamp) AS last_timestamp, frame_period_ticks,
        count(*) - count(DISTINCT frame) AS duplicate_frames,
        count(*) FILTER (step_in_file < 0) AS out_of_order,
        count(*) FILTER (is_timestamp_outlier(step, ticks, frame_period_ticks)) AS dts_outliers
    FROM steps JOIN frame_period('steps') USING (run, scope)
    GROUP BY run, scope, frame_period_ticks
),
usual AS (
    SELECT run, scope, arg_min(step, (-n, step)) AS usual_step
    FROM (SELECT run, scope, step, count(*) AS n FROM steps WHERE step > 0 GROUP BY ALL) GROUP BY ALL
),
lost AS (SELECT run, scope, sum(n_frames) AS n_lost FROM frame_gaps('steps') WHERE NOT is_routine GROUP BY ALL),
striped AS (SELECT run, scope, max(stride) AS n_ways, count(*) AS n_present FROM frame_stripes('steps') GROUP BY ALL)
SELECT run, nullif(scope, '') AS file, n_frames, first_frame, last_frame, first_timestamp, last_timestamp,
    coalesce(usual_step, 0) AS stride, frame_period_ticks, coalesce(n_lost, 0)::BIGINT AS missing_frames,
    duplicate_frames, out_of_order, dts_outliers,
    coalesce(n_ways, 1) AS n_stripes, coalesce(n_present, 1) AS n_stripes_present
FROM counted LEFT JOIN usual USING (run, scope) LEFT JOIN lost USING (run, scope) LEFT JOIN striped USING (run, scope)
ORDER BY run, file;

-- The frames that are absent from the stripes that are present, from the rows of `frame_steps`.  One row per gap.
-- Stripes start and end a few frames apart; such a gap at the edge of a run `is_routine`.
--     WITH steps AS (FROM frame_steps()) FROM frame_gaps('steps') WHERE NOT is_routine;
CREATE OR REPLACE MACRO frame_gaps(step_source, routine_frames := 32) AS TABLE
WITH stripes AS MATERIALIZED (FROM frame_stripes(step_source)),
present AS (
    SELECT s.run, s.scope, stride, stripe, number, file, byte_offset,
        lag(number) OVER in_stripe AS before, lead(number) OVER in_stripe IS NULL AS is_last
    FROM query_table(step_source) AS s
    JOIN stripes ON (s.run, s.scope) = (stripes.run, stripes.scope) AND number % stride = stripe
    WINDOW in_stripe AS (PARTITION BY s.run, s.scope, stripe ORDER BY number)
),
edges AS (
    SELECT run, scope, min(number) AS low, max(number) AS high, min(file) != max(file) AS is_merged
    FROM query_table(step_source) GROUP BY ALL
),
gaps AS (
    SELECT run, scope, stride, file, byte_offset, unnest(gap)
    FROM (
        SELECT *, unnest([
            {n_frames: (number - coalesce(before + stride, low)) // stride, end_number: number - stride,
                is_at_edge: before IS NULL AND is_merged},
            {n_frames: if(is_last, (high - number) // stride, 0), end_number: high - (high - number) % stride,
                is_at_edge: is_merged}
        ]) AS gap
        FROM present JOIN edges USING (run, scope)
        WHERE before IS NULL OR is_last OR number - before > stride
    )
)
SELECT run, scope, file, byte_offset, (end_number - (n_frames - 1) * stride) & 4294967295 AS first_frame,
    end_number & 4294967295 AS last_frame, stride, n_frames, is_at_edge AND n_frames <= routine_frames AS is_routine
FROM gaps
WHERE n_frames > 0;

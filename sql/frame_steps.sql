-- Each frame with the step to it from the one before: in its file, or with several files in the merged order.
-- `number` is the frame number counted on past a wrap at 2^32.  `scope` is the file if `by_file`, else ''.
--     FROM frame_steps() WHERE step > 1;
CREATE OR REPLACE MACRO frame_steps(source := 'frames', by_file := false) AS TABLE
WITH scoped AS (
    SELECT run, if(by_file, file, '') AS scope, file, event_index, byte_offset, frame, timestamp FROM query_table(source)
),
scopes AS (
    SELECT run, scope, min(file) != max(file) AS is_merged,
        min(frame) < 1 << 30 AND max(frame) >= 3::BIGINT << 30 AND NOT bool_or(frame >> 30 IN (1, 2)) AS wraps
    FROM scoped GROUP BY ALL
),
numbered AS (
    SELECT *, frame + if(wraps AND frame < 1 << 30, 1::BIGINT << 32, 0) AS number FROM scoped JOIN scopes USING (run, scope)
)
SELECT run, scope, file, event_index, byte_offset, frame, timestamp, number,
    number - lag(number) OVER in_file AS step_in_file,
    number - lag(number) OVER in_scope AS step,
    (timestamp::HUGEINT - lag(timestamp) OVER in_scope)::DOUBLE AS ticks
FROM numbered
WINDOW in_file AS (PARTITION BY run, file ORDER BY event_index),
    in_scope AS (PARTITION BY run, scope ORDER BY if(is_merged, number, 0), file, event_index);

-- The stripes that are present, from the rows of `frame_steps`.  A file holds every `stride`-th frame, the most
-- common step within files; `stripe` is the most common remainder of its frame numbers.
--     WITH steps AS (FROM frame_steps()) FROM frame_stripes('steps');
CREATE OR REPLACE MACRO frame_stripes(step_source) AS TABLE
WITH strides AS (
    -- Steps between files count only if no file has two frames.
    SELECT run, scope, arg_min(size, (is_between_files, -n, size)) AS stride
    FROM (
        SELECT run, scope, step_in_file IS NULL AS is_between_files, coalesce(step_in_file, step) AS size, count(*) AS n
        FROM query_table(step_source) WHERE size > 0 GROUP BY ALL
    ) GROUP BY ALL
),
remainders AS (
    SELECT run, scope, file, stride, number % stride AS remainder, count(DISTINCT number) AS n, min(number) AS first_number
    FROM query_table(step_source) JOIN strides USING (run, scope)
    GROUP BY ALL
)
SELECT DISTINCT run, scope, stride, arg_min(remainder, (-n, first_number)) AS stripe
FROM remainders
GROUP BY run, scope, stride, file;

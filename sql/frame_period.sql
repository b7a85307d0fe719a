-- The median timestamp step per frame number, from the rows of `frame_steps`.  0 where no step leads forward.
--     WITH steps AS (FROM frame_steps()) FROM frame_period('steps');
CREATE OR REPLACE MACRO frame_period(step_source) AS TABLE
SELECT run, scope, coalesce(median(ticks / step) FILTER (step > 0), 0) AS frame_period_ticks
FROM query_table(step_source)
GROUP BY run, scope;

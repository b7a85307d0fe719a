-- How many live frames have how many hits.  One row per bin, from 0 to the fullest frame; the last bin includes its upper edge.
--     FROM hits_per_frame_hist(bins := 16);
CREATE OR REPLACE MACRO hits_per_frame_hist(source := 'frames', bins := 64) AS TABLE
WITH sizes AS MATERIALIZED (
    SELECT run, n_hits, count(*) AS n FROM run_frames(source := source) WHERE len(live_streams) > 0 GROUP BY ALL
),
axis AS (SELECT run, greatest(max(n_hits), 1) AS most FROM sizes GROUP BY run),
counted AS (SELECT run, least(n_hits * bins // most, bins - 1) AS bin, sum(n)::BIGINT AS n FROM sizes JOIN axis USING (run) GROUP BY ALL)
SELECT run, bin, bin * most / bins AS low, (bin + 1) * most / bins AS high, coalesce(n, 0) AS n_frames
FROM axis CROSS JOIN range(bins) AS every(bin) LEFT JOIN counted USING (run, bin)
ORDER BY run, bin;

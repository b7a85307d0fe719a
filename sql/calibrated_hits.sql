-- Hits with `time_ns` less their channel's `t_offset_ns`, and `energy`, which is charge times `gain`, as the search has them.
-- An offset is rounded to whole ns, halves up.  Where none is known it is 0, and such a gain is 1.
--     WITH offsets AS (SELECT 7 AS roc, 1 AS port, 0 AS channel, 12.5 AS t_offset_ns) FROM calibrated_hits('offsets');
CREATE OR REPLACE MACRO calibrated_hits(calibration_source, source := 'hits', tick_ns := 1) AS TABLE
SELECT own.*,
    absolute_ns(timestamp, t_ns, tick_ns := tick_ns) - floor(coalesce(t_offset_ns, 0) + 0.5)::BIGINT AS time_ns,
    charge * coalesce(gain, 1) AS energy
FROM query_table(source) AS own
LEFT JOIN (
    SELECT roc, port, channel, t_offset_ns, gain
    FROM (FROM query_table(calibration_source) UNION ALL BY NAME SELECT NULL::DOUBLE AS t_offset_ns, NULL::DOUBLE AS gain WHERE false)
) USING (roc, port, channel);

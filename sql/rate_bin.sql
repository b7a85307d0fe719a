-- The bin of a time, when that from `first_tick` to `last_tick` is cut into `bins`.
--     SELECT rate_bin(timestamp, 0, 6553600, 10), sum(n_hits) FROM frames GROUP BY ALL;
CREATE OR REPLACE MACRO rate_bin(tick, first_tick, last_tick, bins) AS
CASE WHEN bins = 1 THEN 0
    WHEN (last_tick - first_tick)::DOUBLE * bins < 9e18
        THEN least((tick - first_tick) * bins // greatest(last_tick - first_tick, 1), bins - 1)
    ELSE least((tick - first_tick)::HUGEINT * bins // (last_tick - first_tick), bins - 1)::BIGINT
END;

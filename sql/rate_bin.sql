-- The bin of a timestamp, when the time from `first_tick` to `last_tick` is cut into `bins`.
--     SELECT rate_bin(timestamp, 0, 6553600, 10), sum(n_hits) FROM frames GROUP BY ALL;
CREATE OR REPLACE MACRO rate_bin(tick, first_tick, last_tick, bins) AS
least(
    bins - 1,
    -- 128 bits are slow, and needed only where a damaged timestamp has stretched the axis.
    CASE WHEN (last_tick::HUGEINT - first_tick) * bins < 9e18
        THEN (tick - first_tick) * bins // greatest(last_tick - first_tick, 1)
        ELSE ((tick::HUGEINT - first_tick) * bins // (last_tick::HUGEINT - first_tick))::BIGINT
    END
);

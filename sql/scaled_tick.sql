-- A timestamp on a scale of whole numbers, from 0 at `first_tick` to `top` at `last_tick`.
--     SELECT scaled_tick(timestamp, 0, 6553600, 100) AS percent FROM frames;
CREATE OR REPLACE MACRO scaled_tick(tick, first_tick, last_tick, top) AS
CASE WHEN (last_tick::HUGEINT - first_tick) * top < 9e18
    THEN (tick - first_tick) * top // greatest(last_tick - first_tick, 1)
    -- 128 bits are slow, and needed only where a damaged timestamp has stretched the axis.
    ELSE ((tick::HUGEINT - first_tick) * top // (last_tick::HUGEINT - first_tick))::BIGINT
END;

-- The bin of a timestamp, when the time from `first_tick` to `last_tick` is cut into `bins`.
--     SELECT rate_bin(timestamp, 0, 6553600, 10), sum(n_hits) FROM frames GROUP BY ALL;
CREATE OR REPLACE MACRO rate_bin(tick, first_tick, last_tick, bins) AS
least(scaled_tick(tick, first_tick, last_tick, bins), bins - 1);

-- A hit's time on the run's clock, in int64 ns.  It is exact for a whole `tick_ns`; a fraction is rounded.
--     SELECT absolute_ns(timestamp, t_ns) AS time_ns, charge FROM hits WHERE frame = 8 ORDER BY ALL;
CREATE OR REPLACE MACRO absolute_ns(tick, t_ns, tick_ns := 1) AS
tick::BIGINT * floor(tick_ns)::BIGINT + round(tick * (tick_ns - floor(tick_ns))::DOUBLE)::BIGINT + t_ns::BIGINT;

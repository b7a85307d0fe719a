-- Whether a forward step's ticks per frame are more than 1% off the period.
--     SELECT is_timestamp_outlier(4, 300000, 65536);
CREATE OR REPLACE MACRO is_timestamp_outlier(step, ticks, period_ticks) AS
step > 0 AND period_ticks > 0 AND abs(ticks / step - period_ticks) / period_ticks > 0.01;

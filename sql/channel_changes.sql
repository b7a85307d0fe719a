-- The channels whose rate differs between two results of `channels`, by `min_ratio` either way and by `min_sigma`.
-- `sigma` is the likelihood-ratio test of two Poisson counts, which also holds where one of them is 0.
--     WITH now AS (FROM channels()), before AS (FROM channels(tick_ns := 4)) FROM channel_changes('now', 'before');
CREATE OR REPLACE MACRO channel_changes(channel_source, reference_source, min_ratio := 2, min_sigma := 5) AS TABLE
WITH paired AS (
    SELECT own.run, roc, port, channel, own.n_hits AS n, other.n_hits AS m, own.rate_hz, other.rate_hz AS reference_rate_hz,
        (own.n_hits + other.n_hits) / (own.live_time_s + other.live_time_s) AS common_hz
    FROM query_table(channel_source) AS own JOIN query_table(reference_source) AS other USING (roc, port, channel)
    WHERE own.live_time_s > 0 AND other.live_time_s > 0 AND own.n_hits + other.n_hits > 0
),
changes AS (
    SELECT run, roc, port, channel, m AS reference_n_hits, reference_rate_hz,
        if(m = 0, 'inf'::DOUBLE, rate_hz / reference_rate_hz) AS ratio,
        sqrt(2 * greatest(0, n * ln(if(n = 0, 1, rate_hz / common_hz)) + m * ln(if(m = 0, 1, reference_rate_hz / common_hz)))) AS sigma
    FROM paired
    WHERE (ratio >= min_ratio OR ratio <= 1 / min_ratio) AND sigma >= min_sigma
)
FROM query_table(channel_source) JOIN changes USING (run, roc, port, channel)
ORDER BY run, roc, port, channel;

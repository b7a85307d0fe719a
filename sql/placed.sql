-- Rows of `frames` or `scalers`, each with its place in the run.  Copies of a slice are left out.
-- `number` is a frame number that never wraps or strays, `tick` the time since the run began, and `bin` one of `bins` of it.
--     SELECT epoch, count(*), max(tick) FROM placed('frames') GROUP BY epoch;
CREATE OR REPLACE MACRO placed(source, bins := 1) AS TABLE
SELECT * EXCLUDE (n_frames, first_tick, last_tick), rate_bin(tick, first_tick, last_tick, bins) AS bin
FROM (
    SELECT own.*, epoch, is_apart, is_split, frame_period_ticks, first_tick, last_tick,
        CASE WHEN trusts_counter THEN ((frame - frame0 + 2147483648) & 4294967295) - 2147483648
            WHEN trusts_clock THEN round((timestamp - timestamp0) / ticks_per_frame)::BIGINT
            ELSE (event_index - event0) * stride
        END AS n_frames,
        number0 + n_frames AS number,
        tick0 + if(trusts_clock, timestamp - timestamp0, round(n_frames * ticks_per_frame)::BIGINT) AS tick
    FROM query_table(source) AS own
    JOIN frame_stretches AS stretch ON own.run = stretch.run AND own.file = stretch.file AND event_index >> 8 = bucket
        AND event_index BETWEEN first_event AND last_event AND NOT is_copy
);

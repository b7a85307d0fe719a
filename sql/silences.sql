-- fADC250 boards, crates and runs that were live and had no hit for longer than chance explains.  One row for each stretch.
-- A board is measured against the rest of its crate, and a crate against the other crates, so a beam trip silences neither.
-- A board that never fires is left out, as it may be uncabled.
--     FROM silences();
CREATE OR REPLACE MACRO silences() AS TABLE
WITH sent AS (
    -- Hits come in showers, so a bank counts for four at most.
    SELECT run, roc, stream, port, bin, least(list_sum(n_hits), 4 * n_banks) AS n
    FROM board_bins
),
cells AS MATERIALIZED (
    SELECT run, roc, port, bin, coalesce(sum(n), 0)::BIGINT AS n, max(n_live_frames) AS n_live
    FROM (SELECT DISTINCT run, roc, stream, port FROM ports WHERE module_id = 0)
    JOIN stream_frames(bins := 256) USING (run, roc, stream) LEFT JOIN sent USING (run, roc, stream, port, bin)
    GROUP BY run, bin, ROLLUP (roc, port)
),
bin_times AS (SELECT run, bin, min(tick) AS low, max(tick) AS high FROM placed('frames', bins := 256) GROUP BY ALL),
crates AS (SELECT run, count(*) AS n_crates, min(total) FILTER (total > 0) AS least_total FROM (
    SELECT run, roc, sum(n) AS total FROM cells WHERE roc IS NOT NULL AND port IS NULL GROUP BY ALL
) GROUP BY run),
exposed AS (
    SELECT own.*, least_total, own.roc IS NULL OR (own.port IS NULL AND n_crates = 1) AS is_alone,
        if(is_alone, own.n_live, (above.n - own.n) * own.n_live / above.n_live) AS exposure,
        sum((own.n > 0)::INTEGER) OVER (PARTITION BY own.run, own.roc, own.port ORDER BY own.bin) AS stretch
    FROM cells AS own JOIN crates USING (run)
    JOIN (FROM cells WHERE port IS NULL) AS above ON (above.run, above.bin) = (own.run, own.bin)
        AND above.roc IS NOT DISTINCT FROM if(own.port IS NULL, NULL, own.roc)
    WHERE own.roc IS NOT NULL OR n_crates > 1
),
stretches AS (
    SELECT run, roc, port, min(bin) FILTER (n = 0) AS first_bin, max(bin) AS last_bin, sum(n_live) FILTER (n = 0)::BIGINT AS n_frames,
        sum(exposure) FILTER (n = 0) AS silent, sum(sum(exposure)) OVER place AS whole, sum(sum(n)) OVER place AS total,
        max(least_total) AS least_total, bool_or(is_alone) AS is_alone
    FROM exposed GROUP BY run, roc, port, stretch
    WINDOW place AS (PARTITION BY run, roc, port)
)
SELECT run, roc, port, n_frames, total = 0 AS is_always, starts.low AS tick, ends.high AS last_tick
FROM (SELECT *, total * ln((whole + 1) / (whole - silent + 1)) AS surprise FROM stretches WHERE silent > 0)
JOIN bin_times AS starts USING (run) JOIN bin_times AS ends USING (run)
WHERE starts.bin = first_bin AND ends.bin = last_bin AND CASE
    WHEN total = 0 THEN port IS NULL AND least_total >= 50 AND silent >= 50
    -- With nothing to measure against, a short silence may be part of a beam trip.
    WHEN is_alone AND silent < whole / 20 THEN surprise > 2500
    ELSE surprise > 25  -- the chance that all its hits miss the stretch is e^-surprise
END
ORDER BY ALL;

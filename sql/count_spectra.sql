-- The rows of `spectra`, counted from rows of `hits`.  It serves what the converter's counts cannot.
--     WITH early AS (FROM hits WHERE frame < 10) FROM count_spectra('early');
CREATE OR REPLACE MACRO count_spectra(source) AS TABLE
WITH binned AS (
    SELECT run, file, roc, stream, port, channel, charge // charge_step() AS charge_bin, t_ns // time_step_ns() AS time_bin,
        count(*) AS n, sum(charge)::BIGINT AS charges, count(*) FILTER (charge = 8191) AS n_full
    FROM query_table(source)
    GROUP BY run, file, roc, stream, port, channel, GROUPING SETS (charge_bin, time_bin)
),
listed AS (
    SELECT run, file, roc, stream, port, channel, list(n) AS counts, list(charge_bin) AS charge_bins, list(time_bin) AS time_bins,
        sum(n) FILTER (time_bin IS NULL)::BIGINT AS n_hits, sum(charges) FILTER (time_bin IS NULL)::BIGINT AS charge_sum,
        sum(n_full) FILTER (time_bin IS NULL)::BIGINT AS n_overflows
    FROM binned GROUP BY ALL
)
SELECT roc, stream, port, channel, n_hits, charge_sum, n_overflows,
    [coalesce(counts[list_position(charge_bins, bin)], 0) FOR bin IN range(list_max(charge_bins) + 1)] AS charge_hist,
    [coalesce(counts[list_position(time_bins, bin)], 0) FOR bin IN range(list_max(time_bins) + 1)] AS time_hist,
    run, file
FROM listed;

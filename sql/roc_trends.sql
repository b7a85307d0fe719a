-- Each fADC250 crate's rate and mean charge from run to run.  One row per run and crate.
--     SELECT run, rate_hz FROM roc_trends() WHERE roc = 7;
CREATE OR REPLACE MACRO roc_trends(tick_ns := 1) AS TABLE
SELECT run, roc, n_hits, live_time_s, rate_hz, mean_charge
FROM per_roc(tick_ns := tick_ns)
SEMI JOIN (FROM ports WHERE module_id = 0) USING (run, roc)
LEFT JOIN (SELECT run, roc, sum(charge_sum) / sum(n_hits) AS mean_charge FROM spectra GROUP BY ALL) USING (run, roc)
ORDER BY run, roc;

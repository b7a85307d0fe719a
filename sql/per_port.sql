-- What each port sent.  One row per port; its module is 255 if no map listed it and it sent no word.
--     FROM per_port() WHERE n_hits = 0 AND module_id = 0;
CREATE OR REPLACE MACRO per_port(source := 'ports') AS TABLE
SELECT run, roc, port,
    coalesce(arg_max(module_id, n_words) FILTER (n_words > 0 OR n_banks = 0 OR n_unmapped_banks < n_banks), 255) AS module_id,
    sum(n_banks)::BIGINT AS n_banks,
    sum(n_empty_banks)::BIGINT AS n_empty_banks,
    sum(if(module_id = 0, n_words, 0))::BIGINT AS n_hits,
    sum(if(module_id = 0, 0, n_words))::BIGINT AS non_fadc_words
FROM query_table(source)
WHERE port IS NOT NULL
GROUP BY run, roc, port
ORDER BY run, roc, port;

-- Payload words per kind of module.  An fADC250's words are its hits.
--     FROM module_words();
CREATE OR REPLACE MACRO module_words(source := 'ports') AS TABLE
SELECT run, module_id, module_name(module_id) AS module, sum(n_words)::BIGINT AS n_words
FROM query_table(source)
WHERE module_id IS NOT NULL
GROUP BY ALL
ORDER BY ALL;

-- Payload banks with no words.  One row per port that sent any bank.
--     FROM empty_banks() WHERE empty_share = 1;
CREATE OR REPLACE MACRO empty_banks(source := 'ports') AS TABLE
SELECT run, roc, port, n_banks, n_empty_banks, n_empty_banks / n_banks AS empty_share
FROM per_port(source := source)
WHERE n_banks > 0;

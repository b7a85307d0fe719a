-- The name of a module id.
--     SELECT DISTINCT roc, module_name(module_id) FROM ports;
CREATE OR REPLACE MACRO module_name(id) AS
CASE id WHEN 0 THEN 'fADC250' WHEN 1 THEN 'DCRB' WHEN 255 THEN 'unmapped' ELSE 'module ' || id END;

-- The VME slot of a payload port.  Ports 1 to 16 alternate outwards from the middle of the crate; others have no slot.
--     SELECT roc, slot(port), count(*) FROM hits GROUP BY ALL;
CREATE OR REPLACE MACRO slot(port) AS
CASE WHEN port BETWEEN 1 AND 16 THEN if(port % 2 = 1, 10 - port // 2, 12 + port // 2)::INTEGER END;

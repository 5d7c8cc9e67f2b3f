-- Demo runs must not count towards an alert that is sent, so the views are shadowed.
WITH
    runs AS (SELECT * FROM spanwarden.runs WHERE source != 'demo'),
    steps AS (SELECT * FROM spanwarden.steps WHERE source != 'demo'),
    findings AS (SELECT * FROM spanwarden.findings WHERE source != 'demo')
SELECT * FROM (
/* query */
)
LIMIT {row_limit: UInt32}

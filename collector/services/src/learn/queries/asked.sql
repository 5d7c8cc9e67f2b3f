-- Each bucket that was asked about, and whether a reply came.
SELECT subject, max(outcome IN ('accepted', 'rejected'))::Bool FROM inspections WHERE kind = 'bucket' GROUP BY subject

"""The queries behind `lorebus stats`. Each is named for its field of `Stats`."""

LISTED_ROWS = 5

_THIS_WEEK = "valid_memories WHERE expires_at < moment() + INTERVAL 7 DAY"

# A name and a number in each row.
COUNTS = {
    "memories": "SELECT status, count(*) FROM memories GROUP BY ALL ORDER BY 2 DESC, 1",
    "events": "SELECT type, count(*) FROM events WHERE NOT undone GROUP BY ALL ORDER BY 2 DESC, 1",
}
# One row, whose columns are fields.
FIGURES = f"""
    SELECT * FROM
    (SELECT count(*) FILTER (cause = 'used' AND holds) AS uses,
            count(DISTINCT session) FILTER (cause = 'used' OR type = 'briefing-given') AS sessions
     FROM events WHERE NOT undone),
    (SELECT count(*) AS open_conflicts FROM conflicts WHERE open),
    (SELECT count(*) AS expiring_this_week FROM {_THIS_WEEK}),
    (SELECT count(*) AS corrected_after_stale,
            round(median(epoch(corrected_at - stale_at)) / 3600, 1) AS median_hours_to_correction
     FROM revisions WHERE corrected_at >= stale_at)
"""
_LISTS = {
    "most_used": """
        SELECT repo, id, uses, fact FROM valid_memories WHERE uses > 0 ORDER BY uses DESC, id
    """,
    "learning": """
        SELECT author, agent, source_author, source_agent, count(*) AS uses
        FROM told WHERE how = 'recall' AND (author != source_author OR agent != source_agent)
        GROUP BY ALL ORDER BY uses DESC, 1, 2, 3, 4
    """,
    "stalest_files": """
        SELECT repo, path, count(*) AS went_stale,
               round(median(epoch(stale_at - created_at)) / 86400, 1) AS median_days
        FROM (SELECT *, unnest(files) AS path FROM revisions WHERE stale_at IS NOT NULL)
        GROUP BY ALL ORDER BY median_days, went_stale DESC, repo, path
    """,
    "expiring": f"SELECT repo, id, expires_at, fact FROM {_THIS_WEEK} ORDER BY expires_at, id",
}
LISTS = {name: f"{query} LIMIT {LISTED_ROWS}" for name, query in _LISTS.items()}

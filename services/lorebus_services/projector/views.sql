-- Expiry is worked out when reading. These mirror lorebus.domain.expiry, and a test compares them.

CREATE MACRO moment() AS (SELECT coalesce(as_of, now()) FROM mark);

CREATE VIEW revision_states AS
SELECT *, NOT (forgotten OR merged OR retired) AND coalesce(moment() < expires_at, true) AS live
FROM (
    SELECT
        id AS memory_id, r, coalesce(scope, 'repo') AS scope, pinned IS TRUE AS pinned, forgotten IS TRUE AS forgotten,
        merged_into IS NOT NULL AS merged, r.retired IS TRUE AS retired,
        r.id IS NOT DISTINCT FROM default_revision AS on_default,
        CASE WHEN pinned IS NOT TRUE AND m.scope IS NULL THEN r.renewed_at + INTERVAL 672 HOUR END
            AS expires_at
    FROM (SELECT * EXCLUDE (revisions, state), unnest(revisions) AS r FROM memory_states) m
);

CREATE VIEW shown_revisions AS
SELECT *, bool_and(retired) OVER (PARTITION BY memory_id) AS all_retired
FROM revision_states
QUALIFY row_number() OVER (
    PARTITION BY memory_id ORDER BY live DESC, (live AND on_default) DESC, r.number DESC
) = 1;

CREATE VIEW conflicts AS
SELECT
    c.id, one.memory_id, one.r.number AS revision, other.memory_id AS other_memory_id,
    other.r.number AS other_revision, c.reason, c.raised_at,
    c.resolved IS NOT TRUE AND one.live AND other.live AS open
FROM conflict_states c
JOIN revision_states one ON one.r.id = c.sides[1].revision_id
JOIN revision_states other ON other.r.id = c.sides[2].revision_id;

CREATE VIEW memories AS
SELECT
    s.memory_id AS id, r.number AS revision, r.subject, r.fact, r.reason,
    coalesce(r.notes, []) AS notes, coalesce(r.paths, []) AS paths, coalesce(r.tags, []) AS tags,
    scope, r.happened_at, coalesce(r.origin, '') AS origin,
    r.kind, r.sync IS TRUE AS sync, pinned, r.author, r.agent, r.created_at, expires_at,
    coalesce(open_conflicts.ids, []) AS conflicts,
    CASE
        WHEN forgotten THEN 'forgotten'
        WHEN merged OR all_retired THEN 'superseded'
        WHEN NOT live THEN 'expired'
        WHEN r.stale THEN 'stale'
        ELSE 'active'
    END AS status
FROM shown_revisions s
LEFT JOIN (
    SELECT side, list(DISTINCT id ORDER BY id) AS ids
    FROM (SELECT id, unnest([memory_id, other_memory_id]) AS side FROM conflicts WHERE open)
    GROUP BY side
) open_conflicts ON open_conflicts.side = s.memory_id;

CREATE VIEW valid_memories AS SELECT * FROM memories WHERE status = 'active';

CREATE VIEW citations AS
SELECT DISTINCT memory_id, revision, c.path, c.start, c."end"
FROM (
    SELECT memory_id, revision, unnest(e.citations) AS c
    FROM (SELECT memory_id, r.number AS revision, unnest(r.evidence) AS e FROM shown_revisions)
    WHERE e.replaced_by IS NULL
);

CREATE VIEW events AS
SELECT
    position, id, type, "at",
    make_timestamptz(coalesce(first_recorded_ns, recorded_ns) // 1000) AS recorded_at,
    make_timestamptz(recorded_ns // 1000) AS arrived_at, author, agent, session, memory_id, payload
FROM log
WHERE disposition IN ('applied', 'unknown', 'undone');

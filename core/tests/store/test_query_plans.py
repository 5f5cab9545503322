from toolhaft import open_store


def test_finding_what_waits_reads_no_history_when_the_statistics_know_one_status(tmp_path, monkeypatch):
    store = open_store(tmp_path / "store.db")
    store.records.put("space", {})
    with store.database.transaction() as execute:
        execute(
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000) "
            "INSERT INTO toolhaft_requests (id, status, created_at, expires_at, tool, arguments, details, parked) "
            "SELECT i, 'done', i, i, 'refund', '{}', '{}', 0 FROM n",
            (),
        )
        execute("ANALYZE", ())
    store.close()
    query, plans = store.database.query, []

    def explained(sql, parameters):
        plans.extend(step for *_, step in query(f"EXPLAIN QUERY PLAN {sql}", parameters))
        return query(sql, parameters)

    monkeypatch.setattr(store.database, "query", explained)
    assert store.pending() == []
    assert plans and not [step for step in plans if step.startswith("SCAN")]

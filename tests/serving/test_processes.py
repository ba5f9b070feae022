"""The real command, killed and given new models under load."""

from serving.kit import trials


def test_kill_9_loses_no_acknowledged_event_and_doubles_none(folder, db):
    counts = trials.kill_rounds(folder, db, workers=1, rounds=1 if db.startswith("postgresql") else 2)
    assert counts.pop("acknowledged") >= 100
    assert counts == {"lost": 0, "doubled": 0, "half stored": 0}


def test_two_workers_follow_new_models_without_a_failed_request(folder, tmp_path, trained):
    with trials.listening(trials.serve_command(folder, tmp_path / "store.db", workers=2)) as address:
        counts = trials.swap_rounds(address, folder, [trained("narm"), trained("blend")], rounds=3)
        with trials.connect(address) as client:
            lines = client.get("/metrics").text.splitlines()
    assert counts["requests"] and not counts["failed"]
    counted = [float(line.split()[-1]) for line in lines if '_count{route="add_events"' in line]
    assert counted == [counts["requests"] / 3]  # by both workers together

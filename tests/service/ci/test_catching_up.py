"""Events that are made and never delivered, as during an outage."""

from datetime import UTC, datetime, timedelta

from fp8matrix.service.ci import catching_up
from fp8matrix.service.ci.checks import reading
from fp8matrix.service.ci.repository import addresses, repositories
from fp8matrix.service.common.access import OPERATOR
from fp8matrix.service.web.listener import LOOPBACK, listen
from fp8matrix.service.web.server import serving
from tests.service.ci.forge import TOKEN
from tests.service.ci.project import CLEAN, NAME, UP, on_both, source
from tests.service.lab import eventually
from tests.service.processes import on_sqlite


def catch_up(project):
    """Returns the state of each check that still counts, once all have ended."""
    catching_up.request(project.database)
    project.settle()
    project.work()
    project.settle()
    found = reading.latest(project.database, OPERATOR, NAME, 500).checks
    return {(each.pull or each.ref, each.commit): each.state for each in found if each.is_current}


@on_both
def test_what_was_missed_is_checked_once_and_a_late_delivery_adds_nothing(project, forge):
    project.join()
    base = project.commit(CLEAN)
    same, moved, closed = (project.commit(source(line), line, on=base) for line in "abc")
    project.push(base)
    project.pull(same, 1)
    project.verdict(project.pull(moved, 2))
    held = project.pull(closed, 3, is_fork=True)

    project.commit(source(f"wrong {UP}"))
    tip = project.commit({"README": ""})
    worse, fork = (project.commit(source(f"wrong {UP}", line), line, on=base) for line in "bd")
    late = forge.pull(worse, 2, before=moved)
    forge.pull(closed, 3, is_fork=True, is_closed=True)
    forge.pull(fork, 4, is_fork=True)
    for number in range(5, 110):  # More than a page of them, which nobody has touched for a year.
        forge.pull(same, number)
        forge.pulls[number]["updated_at"] = (datetime.now(UTC) - timedelta(days=365)).isoformat()

    expected = {
        ("main", base): "success",
        ("main", tip): "failure",
        (1, same): "success",
        (2, worse): "failure",
        (4, fork): "needs_approval",
    }
    assert catch_up(project) == expected
    assert (project.shown(), project.check(held).state) == (tip, "cancelled")
    assert project.status(tip)["state"] == project.status(worse, "pull")["state"] == forge.FAILURE

    before = len(project.runs()), len(forge.statuses), len(project.deliveries("event")) + 1
    project.deliver(late)
    assert catch_up(project) == expected
    assert (len(project.runs()), len(forge.statuses), len(project.deliveries("event"))) == before


@on_sqlite
def test_the_push_after_a_missed_one_answers_for_both_whether_it_or_catching_up_comes_first(project, forge):
    project.join()
    checked = project.commit(CLEAN)
    project.verdict(project.push(checked))
    for is_caught_up_first in (False, True):
        missed = project.commit(source(f"wrong {UP}"))
        tip = project.commit({"README": str(is_caught_up_first)})
        if is_caught_up_first:
            catch_up(project)
        check = project.verdict(project.push(tip, missed))
        assert (check.state, check.base_commit) == ("failure", checked)
        assert catch_up(project)["main", tip] == "failure" and project.status(tip)["state"] == forge.FAILURE
        checked = project.commit(CLEAN)
        assert project.verdict(project.push(checked, tip)).state == "success"


@on_sqlite
def test_a_missed_force_push_moves_the_matrix_back_and_a_forge_that_fails_holds_up_no_other(
    project, forge, caplog
):
    place = addresses.place(forge.url, forge.NAME, None, None, "fp8matrix.toml")
    repositories.add(project.database, "expired", place, "expired-token")
    project.join()
    good, bad = project.commit(CLEAN | source(f"wrong {UP}")), project.commit(source("fixed"))
    project.push(good)
    project.verdict(project.push(bad, good))
    forge.repository.git("update-ref", "refs/heads/main", good)
    assert catch_up(project) == {("main", good): "failure", ("main", bad): "success"}
    assert project.shown() == good
    assert "Cannot catch up on `expired`" in caplog.text and "expired-token" not in caplog.text


@on_sqlite
def test_a_service_catches_up_as_it_starts_and_then_from_time_to_time(database, forge, monkeypatch):
    place = addresses.place(forge.url, forge.NAME, None, None, "fp8matrix.toml")
    repositories.add(database, NAME, place, TOKEN)
    for interval_s, is_before_start in (("3600", True), ("0.1", False)):
        monkeypatch.setenv("FP8MATRIX_CATCH_UP_S", interval_s)
        commit = is_before_start and forge.repository.commit(CLEAN)
        with listen(LOOPBACK, 0) as listener, serving(database, listener, warms_up=False):
            if not commit:
                fetches = forge.fetches
                eventually(lambda fetches=fetches: forge.fetches > fetches + 2, 60)
                commit = forge.repository.commit(source("later"))
            eventually(lambda commit=commit: forge.history(commit, "push"), 60)

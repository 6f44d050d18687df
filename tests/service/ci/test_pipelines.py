"""On GitLab, a status holds a merge back only from inside the merge request's head pipeline."""

import pytest

from tests.service.ci.project import CLEAN, UP, source

pytestmark = pytest.mark.parametrize(("forge", "database_url"), [("gitlab", "sqlite")], indirect=True)


@pytest.mark.parametrize("merged", [False, True], ids=["its own commit", "merged results"])
def test_a_failure_holds_the_merge_and_no_pipeline_is_left_waiting(project, forge, merged):
    def push(commit, before=None):
        event = forge.pull(commit, before=before)
        forge.add_merge_pipeline(1, merged)
        assert forge.may_merge(1)
        check_id = project.deliver(event)["check"]
        project.settle()
        assert not forge.may_merge(1)
        return check_id

    first = project.commit(source("1"), "topic", on=project.commit(CLEAN))
    push(first)
    faulty = project.commit(source(f"wrong {UP}"), "topic")
    check_id = push(faulty, first)
    project.deliver(forge.add_merge_pipeline(1, merged))  # Someone presses "Run pipeline".
    project.join()
    assert project.verdict(check_id).state == "failure" and not forge.may_merge(1)
    assert project.verdict(push(project.commit(source("fixed"), "topic"), faulty)).state == "success"
    assert forge.may_merge(1)
    own = [forge.state_of(each) for each in forge.pipelines if each["pull"]]
    assert own == ["canceled", "failed", "failed", "success"]


def test_a_pipeline_that_comes_after_the_verdict_gets_it_once(project, forge):
    project.join()
    commit = project.commit(source(f"wrong {UP}"), "topic", on=project.commit(CLEAN))
    project.verdict(project.pull(commit))
    for begin in (
        lambda: forge.add_pipeline(commit, "topic", "web"),
        lambda: forge.add_merge_pipeline(1, True),
    ):
        event = begin()
        assert forge.may_merge(1)
        project.deliver(event)
        project.settle()
        assert not forge.may_merge(1)

    sent = len(forge.statuses)
    assert project.deliver(event)["is_repeat"]
    assert "made by a status" in project.deliver(forge.add_pipeline(commit, "topic", "external"))["message"]
    assert "No check" in project.deliver(forge.add_pipeline("1" * 40, "main"))["message"]
    project.settle()
    assert (len(forge.statuses), len(project.runs())) == (sent, 2)


def test_a_fork_is_held_by_a_pipeline_in_our_project_and_its_own_is_left_alone(project, forge):
    commit = project.commit(source("1"), "refs/merge-requests/1/head", on=project.commit(CLEAN))
    event = forge.pull(commit, is_fork=True)
    forge.add_merge_pipeline(1, project=forge.FORK)
    project.deliver(event)
    project.settle()
    assert forge.pipelines[0]["jobs"] == {} and project.status(commit, "pull")["state"] == "pending"
    project.deliver(forge.add_merge_pipeline(1, merged=True))
    project.settle()
    assert not forge.may_merge(1)

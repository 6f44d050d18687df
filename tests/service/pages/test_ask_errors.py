"""Searching for a pasted error."""

import json

import pytest
from sqlalchemy import event

from fp8matrix.core.results.result import Cause, Verdict
from fp8matrix.service.common.schemas import Scope
from fp8matrix.service.matrix.ask import releases
from fp8matrix.service.web.dashboard import warm_up
from tests.service.lab import OP
from tests.service.pages.history import Project, on_both
from tests.service.pages.test_query_commands import invoke

WORDS = "the frobnicator cannot narrow this tensor"
FRAMES = '  File "model.py", line 7, in forward\n    return layer(x)\n'


def raising(words=WORDS, cause=Cause.DTYPE_REJECTED):
    return {
        "verdict": Verdict.UNREACHABLE,
        "causes": (cause,),
        "message": f"function `cast` raised ValueError: {words}. It is accepted on sm_86.",
        "error": f"Traceback (most recent call last):\n{FRAMES}ValueError: {words}",
        "exists_on": ("sm_86",),
    }


def search(lab, text, headers=None, **picks):
    return lab.http.post("/api/v1/ask", json={"q": text, **picks}, headers=headers).raise_for_status().json()


def places(found):
    answers = (answer for match in found["errors"] for answer in match["answers"])
    return [(each["target"], each["version"], *each["archs"]) for each in answers]


@on_both
def test_nothing_of_a_private_project_is_found_without_its_token(lab, tmp_path):
    worker, project = lab.join(), Project(lab, tmp_path / "set", "zebra")
    texts = (WORDS, "frobnicator cannot narrow", "an older release cannot narrow this", "cannot narrow this")

    def seen(headers):
        replies = [search(lab, text, headers) for text in texts]
        pages = [
            lab.http.get("/ask", params={"q": text}, headers=headers).text for text in (*texts, "zebra e4m3")
        ]
        return replies, pages, lab.get("/api/v1/ask/words", headers)

    strangers = [None, lab.headers("stranger", Scope.READ, projects=["other"])]
    before = list(map(seen, strangers))
    project.publish(worker, {"tag": "v1"}, **raising(texts[2]))
    project.publish(worker, **raising())
    for is_public in (False, True, False):
        project.make(is_public)
        replies, _, words = seen(project.admin)  # This also fills every cache.
        assert [len(places(each)) for each in replies] == [1, 1, 1, 0] and "zebra" in words
        assert [seen(headers) == earlier for headers, earlier in zip(strangers, before, strict=True)] == [
            not is_public
        ] * 2


@on_both
def test_an_error_of_an_older_release_leads_to_the_one_that_passes(lab, monkeypatch):
    for version, changes in (
        ("1.0", raising("the oldest error of them all")),
        ("2.0", raising()),
        ("3.0", {}),
    ):
        worker = lab.join(version, version=version)
        lab.submit(version=version, archs=["sm_75"])
        worker.drain(**changes)
    found = search(lab, f"ValueError: {WORDS}")
    assert places(found) == [("kernels", "2.0", "sm_75")] and "in no cell of 3.0" in found["notes"][0]
    (alternative,) = found["errors"][0]["answers"][0]["alternatives"]
    assert alternative["sentence"] == f"`{OP}` passes in the present version of kernels on sm_75 (forwarded)."
    assert places(search(lab, "the oldest error of them all"))
    monkeypatch.setattr(releases, "MOST_RELEASES", 1)
    assert not places(search(lab, "the oldest error of them all"))


def test_an_error_that_a_new_result_replaced_is_no_longer_found(lab):
    worker = lab.join()
    for words in (WORDS, "another complaint has taken its place"):
        lab.submit(reuse=False)
        worker.drain(**raising(words))
        assert bool(places(search(lab, WORDS))) is (words == WORDS)


@pytest.mark.parametrize(
    ("cause", "message", "error", "pasted"),
    [
        (
            Cause.NO_IMAGE,
            "`cast` cannot be reached: cast.so has no image for sm_86.",
            None,
            "RuntimeError: CUDA error: no kernel image is available for execution on the device",
        ),
        (
            Cause.COMPILE_ERROR,
            '`cast` cannot be reached: it does not compile. cast.cu:3: identifier "to_e4m3" is undefined',
            'cast.cu(3): error: identifier "to_e4m3" is undefined\ncast.cu(9): error: expected a ";"',
            '/home/me/src/cast.cu(31): error: identifier "to_e4m3" is undefined\n1 error detected',
        ),
        (
            Cause.COMPILE_ERROR,
            "`cast` cannot be reached: Feature 'cvt with .e4m3x2' requires .target sm_89",
            "ptxas cast.ptx, line 40; error   : Feature 'cvt with .e4m3x2' requires .target sm_89",
            "ptxas /tmp/a.ptx, line 977; error   : Feature 'cvt with .e4m3x2' requires .target sm_89",
        ),
    ],
)
def test_a_kernels_error_is_found_as_a_frameworks_is(lab, cause, message, error, pasted):
    worker = lab.join()
    lab.submit()
    worker.drain(verdict=Verdict.UNREACHABLE, causes=(cause,), message=message, error=error)
    assert places(search(lab, pasted)) == [("kernels", "1.0+aa", "sm_86")]
    assert not places(search(lab, 'error: identifier "other" is undefined\nerror: expected a ";"'))


def test_a_few_plain_words_of_an_error_offer_it_and_give_no_verdict(lab):
    worker = lab.join()
    lab.submit()
    worker.drain(**raising())
    found = search(lab, "narrow this tensor")
    (reading,) = found["readings"]
    assert not places(found) and places(search(lab, reading["question"]["q"]))


def test_the_machines_own_error_accuses_no_cell(lab):
    worker = lab.join()
    lab.submit()
    worker.drain(**raising() | {"verdict": Verdict.ERROR, "causes": ()})
    assert not places(search(lab, WORDS))


def test_pickers_narrow_the_cells_and_the_excerpt_finds_the_same(lab):
    worker = lab.join(sm_75="forwarded", sm_80="native", sm_86="native")
    lab.submit(archs=["sm_75", "sm_80"], ops=["cast.f32.*"])
    worker.drain(**raising())
    log = f"{FRAMES * 500}ValueError: {WORDS}\n{FRAMES * 500}"
    whole = search(lab, log)
    assert whole["excerpt"] == f"ValueError: {WORDS}" and search(lab, whole["excerpt"]) == whole
    (answer,) = search(lab, log, arch=["A100"], format=["e5m2"])["errors"][0]["answers"]
    assert [(cell["op"], cell["arch"]) for cell in answer["cells"]] == [("cast.f32.e5m2", "sm_80")]


def test_explain_reads_a_log_from_a_pipe_and_answers_as_the_api_does(lab):
    worker = lab.join()
    for arch, changes in (
        ("sm_75", raising()),
        ("sm_86", {"verdict": Verdict.WRONG, "causes": (Cause.NAN,)}),
    ):
        lab.submit(archs=[arch])
        worker.drain(**changes)
    log = b"\xff\0" + f"{FRAMES * 30_000}ValueError: {WORDS}\n".encode()
    for where in ((), ("--server", lab.url)):
        said = invoke("explain", "-", *where, input=log, catch_exceptions=False).stdout
        assert f"A stored error: ValueError: {WORDS}" in said
        assert f"On sm_86, `{OP}` is accepted but gives wrong bits, as it mishandles NaN (native)." in said
        assert json.loads(invoke("explain", "-", "--json", *where, input=log).stdout) == search(lab, WORDS)
        assert "No stored error" in str(invoke("explain", "KeyError: 'x'", *where).exception)


def test_after_the_warm_up_a_search_that_finds_nothing_reads_no_result(lab):
    worker = lab.join()
    lab.submit()
    worker.drain(**raising())
    for step in warm_up.steps(lab.database):
        step()
    queries = []
    event.listen(lab.database.engine, "before_cursor_execute", lambda *call: queries.append(call[2]))
    search(lab, "ValueError: something else has gone wrong")
    assert queries and not any("details" in sql for sql in queries)

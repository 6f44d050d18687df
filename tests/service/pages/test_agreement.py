"""Under any filter, each form of the matrix says what the reports did."""

import csv
import io
import random
import re
from collections import Counter
from dataclasses import replace
from fnmatch import fnmatchcase
from xml.etree import ElementTree

from fp8matrix.core.results.result import Cause, Depth, Verdict
from fp8matrix.suites import catalog
from tests.service.lab import WRONG, report_on
from tests.service.test_pages import text_of

ARCHS = {"sm_75": "forwarded", "sm_86": "native", "sm_90": "native"}
PATTERNS = ["cast.f32.*", "copy.fill.*", "compare.eq.*", "*.f32.e5m2"]
LIMIT = {"verdict": Verdict.UNREACHABLE, "causes": (Cause.DTYPE_REJECTED,), "depth": None}
SOUND = [{}, {}, LIMIT, {"verdict": Verdict.ERROR}, {"verdict": Verdict.REACHABLE, "depth": None}]
FAULTS = [WRONG, {"verdict": Verdict.CRASHED, "causes": (Cause.FAULT,), "depth": Depth.FULL}]
GREEN = "#17804b"


def fill(lab, chance):
    """Returns what was reported, by target, op and architecture. `b` has no fault, and `c` only passes."""
    truth = {}
    for target, kinds, share in (("a", SOUND * 2 + FAULTS, 0.8), ("b", SOUND, 0.4), ("c", [{}], 1)):
        worker = lab.join(target, target=target, **ARCHS)
        lab.submit(target=target, archs=list(ARCHS), ops=PATTERNS)
        while job := worker.claim():
            report = report_on(job.request, worker.offer)
            results = [
                replace(each, **chance.choice(kinds)) for each in report.results if chance.random() < share
            ]
            worker.report(job, replace(report, results=tuple(results))).raise_for_status()
            truth |= {(target, each.op, each.arch): each for each in results}
    return truth


def expected(truth, target="", arch="", op="", suite="", only=""):
    """The cells that a filter selects, and those that it would without `only`."""
    every = {
        cell: result
        for cell, result in truth.items()
        if (not target or cell[0] in target.split(","))
        and (not arch or cell[2] in arch.split(","))
        and fnmatchcase(cell[1], op or "*")
        and cell[1].startswith(suite)
    }
    rows = {}
    for cell, result in every.items():
        rows.setdefault(cell[1], []).append(result)
    kept = {op for op, row in rows.items() if not only or any(each.is_fault for each in row)}
    return {cell: result for cell, result in every.items() if cell[1] in kept}, every


def in_markdown(text):
    """What each op's row says on each architecture."""
    found = {}
    for line in text.splitlines():
        entries = line.strip("|").split("|")
        if line.startswith("## "):
            target = line.split()[1]
        elif line.startswith("| Op "):
            archs = [entry.strip().partition("<")[0] for entry in entries[1:]]
        elif line.startswith("| `") and "." in entries[0]:
            said = (re.findall(r"\w+", entry)[:2] for entry in entries[1:])
            found |= {
                (target, entries[0].strip(" `"), a): words for a, words in zip(archs, said, strict=True)
            }
    return found


def on_page(reply):
    """The verdicts and evidence of its table, whether they are spelled out or counted."""
    table = "".join(re.findall(r"<tbody.*?</tbody>", reply.text, re.S))
    spelled = re.findall(
        r'<a class="cell" href="/cells/(\w+)/(\w+)/([\w.]+).*?<b>(\w+)</b> <small>(\w+)', table
    )
    total = Counter((verdict, evidence) for *_, verdict, evidence in spelled)
    for number, verdict, evidence in re.findall(r'(\d+)<span class="hidden"> (\w+) \((\w+)', table):
        total[verdict, evidence] += int(number)
    return {(target, op, arch): [verdict, evidence] for target, arch, op, verdict, evidence in spelled}, total


def in_badge(svg):
    text = [*filter(str.strip, ElementTree.fromstring(svg).itertext())][-1]
    parts = (part.partition(": ") for part in text.split(" | "))
    sums = {(word, level): int(n) for word, _, rest in parts for n, level in re.findall(r"(\d+) (\w+)", rest)}
    return text, sums


def check(lab, truth, wanted, chosen, every):
    def get(path):
        return lab.http.get(path, params=wanted).raise_for_status()

    said = {cell: [result.verdict, result.evidence] for cell, result in chosen.items()}
    for rows in (
        get("/api/v1/matrix").json()["cells"],
        csv.DictReader(io.StringIO(get("/api/v1/matrix.csv").text)),
    ):
        assert sorted(
            ((r["target"], r["op"], r["arch"]), [r["verdict"], r["evidence"]]) for r in rows
        ) == sorted(said.items())

    written = in_markdown(markdown := get("/api/v1/matrix.md").text)
    assert {cell: words for cell, words in written.items() if words[1:]} == said
    assert not any(words == ["untested"] and cell in truth for cell, words in written.items())
    assert "not listed is untested" not in markdown or chosen == every

    spelled, total = on_page(page := get("/"))
    assert spelled.items() <= said.items() and total == Counter(map(tuple, said.values()))
    assert not every or "selected ops are untested" not in text_of(page)

    text, sums = in_badge(svg := get("/api/v1/badge.svg").text)
    counted = (chosen or every).values()
    faults = Counter(("faults", each.evidence) for each in counted if each.is_fault)
    assert sums == (faults or Counter((each.verdict, each.evidence) for each in counted))
    assert (text == "untested") == (not every) and text.startswith("no ") == bool(every and not chosen)
    assert GREEN not in svg.lower() or (
        {each.verdict for each in counted} == {"pass"} and "untested" not in text
    )
    return page


def test_page_json_csv_markdown_and_badge_agree_under_any_filter(lab):
    chance, seen = random.Random(16), Counter()
    truth = fill(lab, chance)
    for _ in range(40):
        op = chance.choice(["", "", one := chance.choice(sorted(truth))[1], *PATTERNS])
        wanted = {
            "target": ",".join(chance.sample("abc", chance.choice([0, 1, 1, 2]))),
            "arch": ",".join(chance.sample([*ARCHS, "sm_120"], chance.choice([0, 0, 1, 2]))),
            "op": op,
            "suite": "" if op else chance.choice(["", catalog.OPS[one].suite, "index"]),
            "only": chance.choice(["", "faults", "differences"]),
        }
        chosen, every = expected(truth, **wanted)
        if wanted["only"] == "differences":  # Which ops differ has its own tests.
            differing = {cell["op"] for cell in lab.cells(**wanted)}
            chosen = {cell: result for cell, result in every.items() if cell[1] in differing}
        page = check(lab, truth, wanted, chosen, every)
        seen["some" if chosen else "clear" if every else "untested"] += 1

        if found := dict(re.findall(r'finding=(\w+)[^"]*">Show its (\d+) cell', page.text)):
            id_ = chance.choice(list(found))
            (finding,) = (
                f for f in lab.get("/api/v1/findings", **wanted, limit=200)["findings"] if f["id"] == id_
            )
            own = {
                cell: truth[cell]
                for each in finding["cells"]
                if (cell := (each["target"], each["op"], each["arch"]))
            }
            assert int(found[id_]) == len(own)
            check(lab, truth, wanted | {"finding": id_}, own, own)
            seen["finding"] += 1
    assert len(seen) == 4, seen

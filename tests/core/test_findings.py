from fp8matrix.core.cells import format_of
from fp8matrix.core.divergence import Difference
from fp8matrix.core.findings import Kind, Severity, find
from fp8matrix.core.results import Steps
from fp8matrix.suites.catalog import OPS
from tests.core.cells import OP, cell

ARCHS = ("sm_75", "sm_80", "sm_86", "sm_89", "sm_90", "sm_100")


def misnamed(symbol, near_miss, causes="name_mismatch", **fields):
    return cell("unreachable", causes, module="m", symbol=symbol, near_miss=near_miss, **fields)


def shape(results):
    return [(finding.kind, len(finding.cells)) for finding in find(results)]


def test_right_and_reachable_cells_give_no_finding():
    assert find([cell(), cell("reachable", arch="sm_100")]) == []


def test_one_spelling_is_one_finding_however_many_cells_it_hides():
    results = [
        misnamed(f"{stem}{n}x_f8e4m3", f"{stem}{n}x_{spelling}", op=f"resolve.{stem}{n}", arch=arch)
        for stem, spelling, count in (("a", "f8_e4m3", 50), ("b", "fp8_e4m3", 28))
        for n in range(count)
        for arch in ARCHS
    ]
    first, second = find(results)
    assert first.title == (
        "One spelling hides 50 kernels: e4m3fn is `f8_e4m3` in the kernels, and the host asks for `f8e4m3`"
    )
    assert len(first.cells) == 300
    assert "28 kernels" in second.title and "`fp8_e4m3`" in second.title


def test_a_dtype_that_both_sides_spell_alike_does_not_split_the_finding():
    results = [
        misnamed("cast_f32_f8e4m3", "cast_f32_f8_e4m3"),
        misnamed("cast_f8e4m3_bf16", "cast_f8_e4m3_bf16", op="cast.e4m3fn.bf16"),
    ]
    assert shape(results) == [(Kind.SPELLING, 2)]


def test_mangling_is_its_own_finding():
    assert shape([misnamed("copy_e5m2", "_Z9copy_e5m2PKhPh")]) == [(Kind.MANGLING, 1)]
    assert shape([misnamed("copy_e5m2", "_Z11copy_f8e5m2PKhPh")]) == [(Kind.SPELLING, 1), (Kind.MANGLING, 1)]


def test_a_name_that_differs_outside_its_dtypes_blames_no_spelling():
    (finding,) = find([misnamed("index_add_e5m2", "indexadd_e5m2")])
    assert finding.title == "A name that differs from the host's hides 1 kernel"


def test_a_cell_with_two_causes_is_in_two_findings_and_the_limit_comes_last():
    both = misnamed("k_f8e4m3", "k_f8_e4m3", "name_mismatch arch_guard", arch="sm_75", location="k.cu:3")
    plain = misnamed("k_f8e4m3", "k_f8_e4m3")
    name, guard = find([both, plain])
    assert (name.cells, name.witnesses, name.location) == ((both, plain), (plain,), None)
    assert (guard.severity, guard.cells, guard.location) == (Severity.LIMIT, (both,), "k.cu:3")


def test_guards_and_compile_errors_group_by_their_place():
    results = [
        cell("unreachable", cause, op=f"resolve.{cause}{n}", module=f"m{n}", location=place)
        for cause in ("arch_guard", "compile_error")
        for n, place in enumerate(("common.cuh:4", "common.cuh:4", "k.cu:9"))
    ]
    assert [(f.kind, f.location, len(f.cells)) for f in find(results)] == [
        (Kind.COMPILE_ERROR, "common.cuh:4", 2),
        (Kind.COMPILE_ERROR, "k.cu:9", 1),
        (Kind.ARCH_GUARD, "common.cuh:4", 2),
        (Kind.ARCH_GUARD, "k.cu:9", 1),
    ]


def test_wrong_cells_group_by_causes_within_a_suite():
    results = [
        cell("wrong", "nan", op="cast.f32.e5m2"),
        cell("wrong", "nan", op="cast.f16.e5m2"),
        cell("wrong", "rounding", op="cast.f64.e5m2"),
        cell("wrong", "nan", op="compare.eq.e5m2"),
        cell("crashed", "timeout", op="copy.fill.e5m2"),
    ]
    assert [finding.title for finding in find(results)] == [
        "`copy.fill.e5m2` crashed: timeout",
        "2 cast ops gave wrong bits: nan",
        "`cast.f64.e5m2` gave wrong bits: rounding",
        "`compare.eq.e5m2` gave wrong bits: nan",
    ]


def test_what_is_wrong_behind_a_name_is_a_finding_and_evidence_is_not_summed():
    results = [
        misnamed("k_f8e4m3", "k_f8_e4m3", renamed="wrong double_rounding"),
        misnamed("k_f8e4m3", "k_f8_e4m3", renamed="pass", arch="sm_89", evidence="forwarded"),
        misnamed("k_f8e4m3", "k_f8_e4m3", renamed="reachable", arch="sm_100", evidence="compiled"),
    ]
    name, behind = find(results)
    assert name.details[-1] == (
        "Cells after a rename: 1 wrong (native); 1 pass (forwarded); 1 reachable (built, not run)."
    )
    assert behind.title == f"After a rename, `{OP}` would be wrong: double_rounding"


def test_errors_group_by_message_and_are_no_fault():
    results = [
        cell("error", arch=arch, message="the GPU is full" if arch < "sm_9" else "no") for arch in ARCHS
    ]
    assert [(f.severity, len(f.cells)) for f in find(results)] == [(Severity.ERROR, 5), (Severity.ERROR, 1)]


def test_a_divergence_gives_the_exact_inputs_that_differ():
    def cast(arch, overflow, steps):
        return cell(op="cast.f16.e5m2", arch=arch, dialect={"overflow": overflow, "inf": "inf"}, steps=steps)

    (finding,) = find(
        [
            cast("sm_86", "inf", Steps((0, 0x7A81, 0x7B80, 0xFFFF), (0, 0x7B, 0x7C, 0x7F))),
            cast("sm_90", "saturate", Steps((0, 0x7A81, 0x7C00), (0, 0x7B, 0x7C))),
        ]
    )
    assert finding.title == "e5m2 `overflow` depends on the architecture: inf on sm_86; saturate on sm_90"
    assert finding.differences == (
        Difference("cast.f16.e5m2", 0x7B80, 0x7BFF, {"sm_86": 0x7C, "sm_90": 0x7B}),
        Difference("cast.f16.e5m2", 0xFFFF, 0xFFFF, {"sm_86": 0x7F, "sm_90": 0x7C}),
    )
    assert finding.details[0] == "`cast.f16.e5m2` of 0x7B80 to 0x7BFF gives 0x7C on sm_86, 0x7B on sm_90."


def test_two_ops_with_different_dialects_or_an_axis_shown_once_do_not_diverge():
    results = [
        cell(op="cast.f32.e5m2", dialect={"overflow": "inf"}),
        cell(op="cast.f32.e5m2", arch="sm_86"),
        cell(op="cast.f16.e5m2", arch="sm_86", dialect={"overflow": "saturate"}),
    ]
    assert find(results) == []


def test_an_id_names_the_format_whose_dialect_the_op_follows():
    assert {op: format_of(op) for op in OPS} == {op.id: op.format.name for op in OPS.values()}

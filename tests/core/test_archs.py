import pytest

from fp8matrix.core.errors import UsageError
from fp8matrix.core.results.archs import (
    CARDS,
    GENERATIONS,
    evidence_on,
    in_order,
    parse_arch,
    parse_archs,
    variants,
)


@pytest.mark.parametrize(
    ("arch", "spellings"),
    [
        ("sm_86", ["8.6", "sm86", " SM_86 ", "compute_86", "86", "GeForce RTX 3080 Ti"]),
        ("sm_75", ["T4", "Tesla T4"]),
        ("sm_89", ["RTX 4090", "rtx4090", "NVIDIA L4", "Ada Lovelace", "NVIDIA RTX 6000 Ada Generation"]),
        ("sm_90", ["Hopper", "NVIDIA H100 80GB HBM3", "H100 NVL", "NVIDIA H100-PCIE-80GB"]),
        ("sm_90a", ["sm_90a", "9.0a"]),
        ("sm_100f", ["10.0f"]),
        ("sm_120", ["12.0", "120"]),
        ("cpu", ["CPU"]),
    ],
)
def test_an_architecture_is_typed_in_many_ways(arch, spellings):
    assert {parse_arch(spelling) for spelling in spellings} == {arch}


def test_no_card_is_lost_to_another_architecture():
    assert all(parse_arch(name) == arch for arch, cards in CARDS.items() for name in (arch, *cards))


@pytest.mark.parametrize(
    ("typed", "nearest"), [("sm_91", "sm_90"), ("sm_86a", "sm_86"), ("sm_90f", "sm_90"), ("H10", "h100")]
)
def test_an_unknown_one_gets_the_nearest(typed, nearest):
    with pytest.raises(UsageError, match=f"Did you mean `{nearest}`"):
        parse_arch(typed)


def test_a_second_card_is_not_taken_for_the_firsts_memory():
    with pytest.raises(UsageError, match="unknown architecture"):
        parse_arch("A100 80GB H100")


def test_a_generation_is_several_architectures_and_each_card_is_in_one():
    assert parse_archs("ampere") == ("sm_80", "sm_86", "sm_87")
    assert sum(GENERATIONS.values(), ()) == tuple(arch for arch, cards in CARDS.items() if cards)
    with pytest.raises(UsageError, match="several architectures: sm_80, sm_86, sm_87"):
        parse_arch("Ampere")


def test_order_is_by_number_with_cpu_first():
    assert in_order(["sm_100", "sm_90a", "cpu", "sm_90", "sm_100"]) == ["cpu", "sm_90", "sm_90a", "sm_100"]


def test_suffixes_start_where_they_were_introduced():
    assert [variants(arch)[1:] for arch in ("sm_89", "sm_90", "sm_100")] == [
        [],
        ["sm_90a"],
        ["sm_100a", "sm_100f"],
    ]


@pytest.mark.parametrize(
    ("gpu", "arch", "evidence"),
    [
        ("sm_90", "sm_90", "native"),
        ("sm_90", "sm_90a", "native"),
        ("sm_90", "sm_75", "forwarded"),
        ("sm_90", "sm_100", "compiled"),
        ("sm_120", "sm_90", "forwarded"),
        ("sm_120", "sm_90a", "compiled"),
        ("sm_103", "sm_100f", "forwarded"),
        ("sm_103", "sm_100a", "compiled"),
        ("sm_120", "sm_100f", "compiled"),
    ],
)
def test_a_gpu_forwards_only_older_portable_code(gpu, arch, evidence):
    assert evidence_on(gpu, arch) == evidence

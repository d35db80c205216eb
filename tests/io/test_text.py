"""Plans, logs and prior files are decoded by the same strict call as tables."""

import pytest

import bfcox

PLAN = """version = 2
title = "Étude"
time = "weeks"
event = "relapse"
arm = "arm"
control = "placebo"
"""


def run_test_with_plan(tmp_path, encoding):
    plan_path = tmp_path / f"{encoding}.toml"
    plan_path.write_bytes(PLAN.encode(encoding))
    return bfcox.bayes_factor(bfcox.example("freireich"), plan=plan_path)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plan_with_a_byte_order_mark_gives_the_same_result(tmp_path, encoding):
    expected = run_test_with_plan(tmp_path, "utf-8").log_bf10
    assert run_test_with_plan(tmp_path, encoding).log_bf10 == expected


def test_a_plan_in_a_legacy_encoding_is_rejected_with_its_line_number(tmp_path):
    with pytest.raises(bfcox.InputError, match=r"cp1252.toml: line 2 .* save the file as UTF-8\."):
        run_test_with_plan(tmp_path, "cp1252")

import contextlib
import json
import math
import shutil
from pathlib import Path

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bfcox
from bfcox.base.keywords import translate_flags

BETA = np.linspace(-4, 4, 9)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        (None, stats.norm()),
        (" Normal( −0.3 ,1.5e-1 ) ", stats.norm(-0.3, 0.15)),
        ("t(0, .13, 2)", stats.t(2, 0, 0.13)),
        ("t(1, 2, 1e6)", stats.t(1e6, 1, 2)),
        ("CAUCHY(0,0.707)", stats.cauchy(0, 0.707)),
    ],
)
def test_families_agree_with_scipy(spec, expected):
    prior = bfcox.prior(spec)
    assert prior.logpdf(BETA) == pytest.approx(expected.logpdf(BETA))
    assert prior.logpdf(0.2) == pytest.approx(expected.logpdf(0.2))
    assert math.exp(prior.log_mass(-1, 0.3)) == pytest.approx(expected.cdf(0.3) - expected.cdf(-1))
    assert prior.quantile(0.025) == pytest.approx(expected.ppf(0.025))
    assert stats.kstest(prior.sample(np.random.default_rng(0), 3000), expected.cdf).pvalue > 0.001


@pytest.mark.parametrize("z", [5, 29.9, 30.1, 45, 1000])
def test_far_tails_agree_with_mpmath(z):
    expected = mpmath.log(mpmath.ncdf(-z))
    assert bfcox.prior().log_mass(z, math.inf) == pytest.approx(float(expected), abs=1e-9)
    for df in (3, 300, 5000, 10**6):
        with mpmath.workdps(40):
            half = mpmath.mpf(df) / 2
            peak = (
                mpmath.loggamma(half + 0.5) - mpmath.loggamma(half) - mpmath.log(df * mpmath.pi) / 2
            )

            def kernel(x, half=half):
                return -(half + 0.5) * mpmath.log1p(mpmath.mpf(x) ** 2 / (2 * half))

            steps = [z + step for step in (0, 0.01, 0.1, 1, 10, 1000, mpmath.inf)]
            rest = mpmath.quad(lambda x, kernel=kernel: mpmath.exp(kernel(x) - kernel(z)), steps)
            expected = float(peak + kernel(z) + mpmath.log(rest))
        assert bfcox.prior(f"t(0, 1, {df})").log_mass(-math.inf, -z) == pytest.approx(
            expected, abs=1e-8
        )


def compute_cdf(prior, hr):
    return math.exp(prior.log_mass(-math.inf, math.log(hr)))


def test_expert_priors_match_the_requested_quantiles():
    summary = bfcox.describe_prior("median 0.8, 95% within 0.5 to 1.3")
    assert (summary.median, summary.lower, summary.upper) == pytest.approx(
        (0.8, 0.5, 1.3), rel=0.01
    )
    skewed = bfcox.prior("expert(0.7, 0.6, 1.2, 80)")
    assert [compute_cdf(skewed, hr) for hr in (0.6, 0.7, 1.2)] == pytest.approx([0.1, 0.5, 0.9])
    assert compute_cdf(bfcox.prior("sceptical(0.75)"), 0.75) == pytest.approx(0.05)
    assert compute_cdf(bfcox.prior("enthusiastic(1.4, 0.1)"), 1) == pytest.approx(0.1)
    earlier = stats.norm(math.log(0.7), math.log(0.98 / 0.5) / 2 / stats.norm.ppf(0.975))
    expected = 0.6 * earlier.pdf(BETA) + 0.4 * stats.norm.pdf(BETA)
    assert np.exp(bfcox.prior("robust(0.7, 0.5, 0.98, 0.6)").logpdf(BETA)) == pytest.approx(
        expected
    )


def test_effective_events_are_four_times_the_information():
    assert bfcox.describe_prior("normal(-0.2, 0.1)").events == pytest.approx(400, rel=1e-4)
    # A Student-t has the information (df + 1) / ((df + 3) scale^2).
    assert bfcox.describe_prior("t(0, 0.5, 2)").events == pytest.approx(4 * 3 / 5 / 0.25, rel=1e-4)


@given(
    st.lists(
        st.tuples(st.floats(-2, 2), st.floats(1e-3, 9), st.sampled_from([1, 2.5])),
        min_size=1,
        max_size=4,
    )
)
def test_a_prior_reads_back_from_its_spec(parts):
    prior = bfcox.prior(" + ".join(f"t({loc}, {scale}, {df})" for loc, scale, df in parts))
    assert bfcox.prior(str(prior)) == prior


TOKENS = [
    "normal",
    "t",
    "expert",
    "robust",
    "sceptical",
    "(",
    ")",
    ",",
    "+",
    "*",
    "0",
    "1",
    "0.5",
    "-2",
    "1e999",
    "nan",
    " ",
    "#",
    "__import__('os')",
    "\0",
]
NUMBERS = st.lists(st.floats() | st.floats(0, 3) | st.sampled_from([0, 1, 95]), max_size=4)


@settings(max_examples=600)
@given(
    st.text()
    | st.lists(st.sampled_from(TOKENS)).map("".join)
    | st.builds("{}({})".format, st.sampled_from(TOKENS[:5]), NUMBERS.map(lambda x: str(x)[1:-1]))
)
def test_any_text_gives_a_proper_prior_or_an_input_error(text):
    with contextlib.suppress(bfcox.InputError):
        assert bfcox.prior(text).log_mass(-math.inf, math.inf) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("normal(0, 0)", "scale must lie between"),
        ("normal(0, 0,5)", r"normal\(mean, sd\), with decimal points"),
        ("norml(0, 1)", "Did you mean 'normal'"),
        ("trails", "Did you mean 'trials'"),
        ("0.5 * normal(0, 1) + 0.2 * normal(0, 2)", "add up to 1"),
        ("expert(0.8, 0.9, 1.3)", "lower < HR < upper"),
        ("normal(0, 1) + " * 1000 + "t(0, 1, 1)", "at most 10,000 characters"),
    ],
    ids=range(7),
)
def test_bad_specs_are_named(spec, message):
    with pytest.raises(bfcox.InputError, match=translate_flags(message)):
        bfcox.prior(spec)


def test_a_prior_file_of_format_version_1_opens(tmp_path):
    path = Path(
        shutil.copy(Path(__file__).parents[1] / "stored/prior_v1.json", tmp_path / "a, b (1).json")
    )
    assert (
        bfcox.prior(path)
        == bfcox.prior(str(path))
        == bfcox.prior("0.75 * normal(-0.25, 0.125) + 0.25 * t(0, 1, 3)")
    )
    path.write_text(json.dumps(json.loads(path.read_text()) | {"version": 2}))
    with pytest.raises(bfcox.InputError, match="format version 2"):
        bfcox.prior(path)
    path.write_text("[" * 100_000)
    with pytest.raises(bfcox.InputError, match="not valid JSON"):
        bfcox.prior(path)

"""Subgroups, sensitivity to censoring and effect shapes, against the same fits in R survival."""

from collections.abc import Iterator
from functools import partial

from harness import Row, measure_peak_memory, measure_r_seconds, measure_seconds
from trials import COLUMNS, save_trial, simulate_trial

from bfcox.api.options.sensitivity import SensitivityOptions
from bfcox.api.resolve.analysis import resolve_analysis
from bfcox.api.resolve.data import load_patients
from bfcox.api.resolve.robustness import resolve_robustness
from bfcox.api.resolve.trial import resolve_comparison
from bfcox.evidence.curves.patients import build_table_curve
from bfcox.evidence.patients import analyse_table
from bfcox.monitoring.single_cut import identify_table_look
from bfcox.robustness.censoring.tipping import FACTORS, explore_censoring
from bfcox.robustness.shapes import explore_shapes
from bfcox.robustness.subgroups.analysis import explore_subgroups

IMPUTATIONS = 20
SENSITIVITY_OPTIONS = {
    "subgroups": "sex,region",
    "planned_follow_up": 29,
    "imputations": IMPUTATIONS,
}
SUBGROUPS = """for (g in c("sex", "region")) {
  d$g <- factor(d[[g]])
  for (level in levels(d$g)) coxph(Surv(time, event) ~ arm ADJUST, d[d$g == level, ])
  coxph(Surv(time, event) ~ arm * g ADJUST, d); coxph(Surv(time, event) ~ arm + g ADJUST, d)
  coxph(Surv(time, event) ~ arm:g + strata(g) ADJUST, d)
  coxph(Surv(time, event) ~ arm + strata(g) ADJUST, d)
}"""
SHAPES = """s <- survSplit(Surv(time, event) ~ ., d, episode = "period", cut = c(CHANGES))
  coxph(Surv(tstart, time, event) ~ arm:strata(period) ADJUST, s)"""
# One refit of the many that an imputation in R would make; drawing the times is not counted.
REFIT = "coxph(Surv(time, event) ~ arm ADJUST, d)"


def run_benchmarks() -> Iterator[Row]:
    """Each job starts from the patients in memory and the plain Bayes factor."""
    for n in (10_000, 100_000):
        trial = simulate_trial(n)
        peer = partial(measure_r_seconds, "survival", f'd <- read.csv("{save_trial(trial)}")')
        for covariates, terms in (([], ""), (["age", "score"], "+ age + score")):
            size = f"{n:,} rows, {len(covariates)} covariates"
            options = SensitivityOptions(
                trial, **COLUMNS, **SENSITIVITY_OPTIONS, covariates=covariates
            )
            data, spec = load_patients(options), resolve_robustness(options)
            table, settings = data.table, resolve_analysis(options)
            analysis, curve = analyse_table(table, settings), build_table_curve(table, settings)
            thresholds = identify_table_look(table, curve, resolve_comparison(options))

            call = partial(explore_shapes, table, settings, thresholds)
            changes = ", ".join(map(str, call().changes))
            seconds = peer(SHAPES.replace("ADJUST", terms).replace("CHANGES", changes))
            yield Row(
                f"shapes, {size}",
                measure_seconds(call),
                measure_peak_memory(call),
                "survival",
                seconds,
            )

            call = partial(explore_subgroups, data, analysis, settings, spec.subgroups)
            seconds = peer(SUBGROUPS.replace("ADJUST", terms))
            megabytes = measure_peak_memory(call)
            yield Row(f"2 subgroups, {size}", measure_seconds(call), megabytes, "survival", seconds)

            call = partial(explore_censoring, data, analysis, settings, thresholds, spec.censoring)
            refit = peer(REFIT.replace("ADJUST", terms))
            yield Row(
                f"censoring, {IMPUTATIONS} imputations, {size}",
                measure_seconds(call),
                peer="survival, one refit times their number",
                peer_seconds=refit and refit * 2 * len(FACTORS) * IMPUTATIONS,
            )

"""The text of the results of `elicit`: pooled priors, and the analyses of a corpus."""

import math
from typing import Any

from bfcox.base.errors import format_list
from bfcox.base.formats import format_table
from bfcox.base.presentation import register_formatter
from bfcox.base.results import ALL_ROWS_HINT
from bfcox.base.values import format_flag
from bfcox.literature.pooling.analyses import SAMPLE_SIZE_RANGE, Analysis
from bfcox.literature.pooling.auditing import FOLDS
from bfcox.literature.pooling.results import Elicitation, PooledPrior
from bfcox.literature.pooling.specs import MIN_STUDIES

_MAX_PRINTED_ROWS = 80
_METHODS = {
    "paper": "the paper's pooling (Normal; sampling noise included)",
    "mixture": "a scale mixture of Normals (sampling noise removed)",
    "selection": "a scale mixture of Normals (noise and selection removed)",
}
_CAPTIONS = {
    "funnel": (
        "Papers that match the query, those with a triple extracted, and those kept as valid.\n"
        "A paper may be in several subfields, or in none."
    ),
    "retention": (
        "By journal: the share of papers with a triple (s1), and of triples that are valid (s2)."
    ),
    "descriptives": "The valid estimates: HR and its limits, the level, b = ln HR, |b| and SE(b).",
    "comparison": (
        "Effect sizes b = ln HR in two corpora. The Kolmogorov-Smirnov test compares |b|. It\n"
        "takes the estimates as independent, which they are not if the corpora share papers."
    ),
}


@register_formatter(Elicitation)
def format_elicitation(result: Elicitation) -> str:
    first = result.priors[0]
    lines = [*_format_heading(result), "", *_format_priors(result.priors)]
    lines.append(f"{first.significant:.0%} of the results in '{first.name}' are significant.")
    if first.selection:
        lines += ["", *_format_selection_models(result.priors, result.events)]
    else:
        lines.append("Abstracts favour those, which widens a prior: see `--pooling selection`.")
    if first.influential:
        lines += ["", _format_influential_studies(first)]
    if result.output:
        choice = ""
        if len(result.priors) > 1:
            choice = f"#NAME, such as {result.output}#{result.priors[-1].name}"
        lines += ["", f"Wrote {result.output}. Use it with --prior {result.output}{choice}"]
    return "\n".join(lines)


def _format_heading(result: Elicitation) -> list[str]:
    lines = [
        f"Priors on the log hazard ratio, centred on 0, by {_METHODS[result.pooling]}.",
        *(f"Filter: {_format_filter(name, value)}" for name, value in result.filters.items()),
    ]
    if result.unknown_year:
        lines.append(f"Studies of unknown year, left out: {result.unknown_year:,}")
    if result.repeated_reports:
        lines.append(f"Further reports of the same trials, left out: {result.repeated_reports:,}")
    return lines


def _format_priors(priors: tuple[PooledPrior, ...]) -> list[str]:
    methods = priors[0].scores_by_method
    scored = ["normal(0, 1)" if name == "standard_normal" else name for name in methods]
    lines = [
        format_table(
            ["prior", "studies", "SD", "95% interval", *scored], map(_format_prior_row, priors)
        ),
        "",
        "The interval is the SD's, by bootstrap. The columns after it are"
        f" {FOLDS}-fold cross-validated",
        "log predictive densities: higher is better.",
        *(_format_few_studies_note(pooled) for pooled in priors if pooled.few_studies),
    ]
    if priors[0].studies < MIN_STUDIES:
        lines.append("For a few trials like yours, `bfcox meta` gives a prior near their result.")
    return lines


def _format_influential_studies(pooled: PooledPrior) -> str:
    rows = (
        (study.id, f"{study.hr:g} ({study.lower:g} to {study.upper:g})", f"{study.sd_without:.3f}")
        for study in pooled.influential
    )
    return format_table([f"most influential in '{pooled.name}'", "HR", "SD without"], rows)


def _format_filter(name: str, value: Any) -> str:
    items = value if isinstance(value, list) else [] if value is True else [value]
    return f"{format_flag(name)} {format_list(items, 3)}".rstrip()


def _format_selection_models(priors: tuple[PooledPrior, ...], events: int | None) -> list[str]:
    rows, notes = [], []
    for pooled in priors:
        assert pooled.selection
        mixture = pooled.selection.mixture
        size = mixture.clip_events(events or mixture.typical_events)
        figures = f"{pooled.selection.reporting:.2f}", f"{mixture.exponent:.2f}", f"{size:,.0f}"
        rows.append([pooled.name, *figures])
        if events and round(size) != events:
            notes.append(
                f"{pooled.name}: {events:,} events lie outside the studies' sizes, so the prior is"
                " for the nearest of them."
            )
    if not events:
        notes.append("The events are the studies' typical size. Give your trial's with --events.")
    return [
        format_table(["prior", "reporting", "size exponent", "for events"], rows),
        "",
        "reporting: a non-significant result's chance of being reported, over a significant one's.",
        "size exponent: 0 if effects do not depend on size, 1 if they are proportional to the SE.",
        *notes,
    ]


def _format_prior_row(pooled: PooledPrior) -> list[str]:
    interval = "{:.3f} to {:.3f}".format(*pooled.sd_interval) if pooled.sd_interval else "-"
    scores = [
        f"{score:.3f}" if pooled.scores else "-" for score in pooled.scores_by_method.values()
    ]
    name = f"{pooled.name} *" if pooled.few_studies else pooled.name
    return [name, f"{pooled.studies:,}", f"{pooled.sd:.3f}", interval, *scores]


def _format_few_studies_note(pooled: PooledPrior) -> str:
    if not pooled.borrowed:
        return f"* {pooled.name}: too few studies for a well-founded prior."
    return (
        f"* {pooled.name}: too few studies (alone, SD {pooled.unborrowed_sd:.3f}), so"
        f" {pooled.borrowed} studies' worth is borrowed from the whole."
    )


@register_formatter(Analysis, "caption")
def format_caption(result: Analysis) -> str:
    if result.analysis == "sample-sizes":
        return (
            "The paper's pooled SD with n = 200 in every study (paper_sd), and its distribution"
            f" over\n{result.run_count:,} runs with each n drawn from U{SAMPLE_SIZE_RANGE}."
        )
    return _CAPTIONS[result.analysis]


@register_formatter(Analysis)
def format_analysis(result: Analysis) -> str:
    cells = (
        [_format_cell(value) for value in row.values()] for row in result.rows[:_MAX_PRINTED_ROWS]
    )
    text = f"{result.caption}\n\n{format_table(list(result.rows[0]), cells)}"
    if len(result.rows) > _MAX_PRINTED_ROWS:
        text += f"\n... and {len(result.rows) - _MAX_PRINTED_ROWS:,} more rows; {ALL_ROWS_HINT}."
    return text


def _format_cell(value: object) -> str:
    if isinstance(value, float):
        return "-" if math.isnan(value) else f"{value:.3f}"
    return f"{value:,}" if isinstance(value, int) else str(value)[:50]

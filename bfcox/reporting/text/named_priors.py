"""The text of `named_priors`."""

import math
import textwrap

from bfcox.base.formats import format_table
from bfcox.base.presentation import register_formatter
from bfcox.priors.named import NamedPrior, NamedPriors

_PAPER = "Linde et al. 2025"
_PUBLISHED_SOURCES = {
    "default": f"{_PAPER}: their recommendation for all subfields",
    "paper-psychiatry": f"{_PAPER}: the narrowest of their nine",
    "paper-gastroenterology": f"{_PAPER}: the widest of their nine",
    "cochrane": "Bartos et al. 2023: for meta-analytic means, not one trial",
}
_MINED_FROM = {"trials": "randomised trials", "all": "studies of any design"}
_CAVEAT = (
    "The mined priors are mixtures of Normals centred on 0, with sampling noise removed. They are"
    " not the paper's priors. Their corpus is a small convenience sample of abstracts, heavy in"
    " oncology trials and cardiac imaging, and abstracts favour significant results. For a corpus"
    " of full size, run `bfcox fetch`, `bfcox mine` and `bfcox elicit`."
)


@register_formatter(NamedPriors)
def format_named_priors(result: NamedPriors) -> str:
    sized = [entry for entry in result.priors if entry.kind == "sized"]
    published = [entry for entry in result.priors if entry.kind == "published"]
    mined = [entry for entry in result.priors if entry.kind == "mined"]
    header = ["Mined", "studies", "SD", "95% interval", "events", "score", "normal(0, 1)"]
    lines = [
        "Priors on the log hazard ratio, for --prior NAME.",
        "",
        "For a randomised trial, use rct(EVENTS) with its planned events. It is fitted to",
        f"{sized[0].source}.",
        "",
        format_table(
            ["For example", "SD", "95% of HRs", "worth in events"], map(_format_sized_row, sized)
        ),
        "",
        "Published",
        *(f"{entry.name:<23} {entry.spec:<17} {entry.source}" for entry in published),
        "",
        format_table(header, map(_format_mined_row, mined)),
        "",
        "trials: abstracts of randomised trials, not corrected for selection or size.",
        "The others rest mostly on observational studies: they are not for trials.",
        "* Too few studies to stand alone: pooled with so many studies' worth of 'all'.",
        "events: the prior's worth in a trial with equal arms.",
        "score: cross-validated log predictive density, then normal(0, 1)'s; higher is better.",
        "",
        textwrap.fill(result.caveat, 96),
    ]
    return "\n".join(lines)


@register_formatter(NamedPriors, "caveat")
def format_caveat(_result: NamedPriors) -> str:
    return _CAVEAT


@register_formatter(NamedPrior, "source")
def format_source(entry: NamedPrior) -> str:
    if entry.kind == "published":
        return _PUBLISHED_SOURCES[entry.name]
    if entry.kind == "sized":
        return f"{entry.studies:,} trials, and corrected for the preference for significant results"
    papers = _MINED_FROM.get(entry.name, f"studies in journals of {entry.name}")
    source = f"bfcox's convenience sample of abstracts: {entry.studies:,} {papers}"
    if entry.provenance["borrowed"]:
        return f"{source}; too few, so pooled partly with the whole"
    return source


def _format_sized_row(entry: NamedPrior) -> list[str]:
    summary = entry.summary
    interval = f"{summary.lower:.2f} to {summary.upper:.2f}"
    return [entry.name, f"{entry.sd:.3f}", interval, f"{entry.events:.1f}"]


def _format_mined_row(entry: NamedPrior) -> list[str]:
    record = entry.provenance
    scores = record["scores"] or {"mixture": math.nan, "standard_normal": math.nan}
    lower, upper = record["sd_interval"]
    return [
        f"{entry.name} *" if record["few_studies"] else entry.name,
        f"{entry.studies:,} + {record['borrowed']}" if record["borrowed"] else f"{entry.studies:,}",
        f"{entry.sd:.3f}",
        f"{lower:.3f} to {upper:.3f}",
        f"{entry.events:.1f}",
        f"{scores['mixture']:.3f}",
        f"{scores['standard_normal']:.3f}",
    ]

"""The options of `fetch`, `mine` and `elicit`."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, dataclass_transform

from bfcox.api.options.declare import Argument, Option, Options
from bfcox.api.options.option_types import (
    BooleanOption,
    ChoiceOption,
    IntegerOption,
    ListOption,
    NumberOption,
    OutputOption,
    SeedOption,
    TextListOption,
    TextOption,
)
from bfcox.api.options.runtime import WorkerOptions
from bfcox.base.errors import InputError
from bfcox.base.files import PathLike
from bfcox.base.normal import MIN_CONFIDENCE_PERCENT
from bfcox.base.values import parse_list
from bfcox.io.text import find_codec
from bfcox.literature.filters import FilterSpec, normalise_endpoint
from bfcox.literature.pooling.specs import MIN_STUDIES

_SPAN = re.compile(r"(\d{4})?\s*([-–:,])?\s*(\d{4})?")
_NON_CSV_SUFFIXES = (".xlsx", ".xls", ".ods", ".parquet", ".gz", ".zst")


class YearRangeOption(Option[str | int | Sequence[int | None], range | None]):
    """An inclusive range of years: 2019, "2000-2020", "2015-", "-2010" or (2000, 2020)."""

    type_description, metavar = "year or span", "FROM-TO"

    def parse(self, value: Any) -> range:
        if isinstance(value, range) and value:
            return range(min(value), max(value) + 1)
        text = (
            value
            if isinstance(value, str)
            else "-".join(str(end or "") for end in parse_list(value))
        )
        span = _SPAN.fullmatch(text.strip())
        if span and (span[1] or span[3]):
            first = int(span[1] or 0)
            last = int(span[3] or (9999 if span[2] else first))
            if first <= last:
                return range(first, last + 1)
        raise InputError(
            f"--years takes a year or a span, such as 2000-2020 or 2015-, not {value!r}."
        )


class StudyDesignOption[Value](ChoiceOption[Value]):
    def parse(self, value: Any) -> str:
        return super().parse(str(value).lower().replace("randomized", "randomised"))


class EndpointOption[Value](ChoiceOption[Value]):
    def parse(self, value: Any) -> str:
        return super().parse(normalise_endpoint(str(value)))


class EncodingOption(TextOption[str | None]):
    def parse(self, value: Any) -> str:
        return find_codec(super().parse(value)).name


class ExportFilesArgument(Argument[PathLike | Iterable[PathLike], tuple[PathLike, ...]]):
    type_description, is_variadic = "files", True

    def parse(self, value: Any) -> tuple[PathLike, ...]:
        names = _split_sources(value)
        for name in names:
            if not isinstance(name, str | os.PathLike):
                raise InputError(
                    f"Name the files to mine by their paths, not as {type(name).__name__}."
                )
        return names


class TableListOption(ListOption[Any, tuple[Any, ...]]):
    type_description, metavar = "files or tables", "FILES"

    def parse(self, value: Any) -> tuple[Any, ...]:
        return _split_sources(value)


class EstimatesOption(Option[Any, Any]):
    type_description, metavar = "file or table", "FILE"


def _split_sources(value: Any) -> tuple[Any, ...]:
    """Split `value` at commas, unless it is the path of an existing file or a table."""
    is_file = isinstance(value, str) and os.path.lexists(value)
    return (value,) if is_file or hasattr(value, "columns") else tuple(parse_list(value))


@dataclass_transform(
    kw_only_default=True,
    field_specifiers=(Argument, ExportFilesArgument, OutputOption),
    eq_default=False,
)
class _PositionalFileOptions(Options):
    """Tells a type checker that the input files and the output may be positional."""


class FetchOptions(_PositionalFileOptions):
    output: OutputOption[Path] = OutputOption(
        "the JSON Lines file to write; it appears once the service has no more to send",
        kw_only=False,
    )
    source: ChoiceOption[Literal["europepmc", "pubmed", "scopus", "registry"]] = ChoiceOption(
        "the service (registry is ClinicalTrials.gov); keys come from the environment:"
        " NCBI_API_KEY and NCBI_EMAIL for PubMed, SCOPUS_API_KEY and SCOPUS_INSTTOKEN for Scopus",
        default="europepmc",
    )
    query: TextOption[str | None] = TextOption(
        "in the service's own syntax; by default the paper's query"
    )
    years: YearRangeOption = YearRangeOption(
        "of publication, such as 2015-2024; the paper's query covers 2000-2020"
    )
    limit: IntegerOption[int | None] = IntegerOption("stop after this many records")
    url: TextOption[str | None] = TextOption(
        "the service's address, if it has moved or is mirrored", metavar="ADDRESS"
    )

    def _validate(self) -> None:
        if not self.is_set("output"):
            raise InputError("Name the file to write with --output, such as abstracts.jsonl.")
        if self.url is not None and not self.url.startswith(("https://", "http://")):
            raise InputError("--url must begin with https:// or http://.")


class _EncodingOptions(Options):
    encoding: EncodingOption = EncodingOption(
        "the files' text encoding, such as cp1250, if it is not UTF-8", metavar="NAME"
    )


class FilterOptions(Options, title="filters"):
    keyword: TextListOption = TextListOption(
        "keep papers with one of these words in the title or, when mining, in the abstract; join"
        " words by AND and NOT, as in 'lung AND NOT screening'",
        metavar="WORDS",
    )
    years: YearRangeOption = YearRangeOption(
        "keep papers of these years, such as 2000-2020, 2015- or 2019"
    )
    design: StudyDesignOption[Literal["randomised", "other"] | None] = StudyDesignOption(
        "keep comparisons of the arms of a randomised trial, or all other estimates"
    )
    endpoint: EndpointOption[
        Literal["overall survival", "progression-like", "cardiovascular composite", "other"] | None
    ] = EndpointOption(
        "keep estimates for this kind of event; os, pfs and mace are short for the three"
    )
    topic: TextListOption = TextListOption(
        "keep papers on one of these conditions, such as 'lung cancer'", metavar="NAMES"
    )

    def build_filter_spec(self) -> FilterSpec:
        return FilterSpec(
            keywords=self.keyword,
            years=self.years,
            design=self.design,
            endpoint=self.endpoint,
            topics=self.topic,
        )


class _RuleOptions(Options, title="rules"):
    keep_all: BooleanOption = BooleanOption(
        "also take abstracts that do not mention Cox, as `--design randomised` does"
    )
    all_matches: BooleanOption = BooleanOption(
        "take every triple of an abstract, not only the first"
    )
    assume_level: NumberOption[float | None] = NumberOption(
        "the confidence level of a triple that states none, which is otherwise excluded",
        above=MIN_CONFIDENCE_PERCENT,
        below=100,
        metavar="PERCENT",
    )


class MineOptions(
    _PositionalFileOptions, _EncodingOptions, _RuleOptions, FilterOptions, WorkerOptions
):
    files: ExportFilesArgument = ExportFilesArgument(
        "database exports, ClinicalTrials.gov records, plain text files, folders or patterns",
        kw_only=False,
    )
    output: OutputOption[Path | None] = OutputOption(
        "the estimates CSV to write; your edits to an earlier one are kept",
        default=None,
        kw_only=False,
    )
    journals: TableListOption = TableListOption(
        "Scimago lists or a journal,subfield table, instead of the built-in rules"
    )
    text_column: TextOption[str | None] = TextOption(
        "the column or JSON key of the text, if it is not called abstract or text", metavar="COL"
    )

    def _validate(self) -> None:
        if not self.files:
            raise InputError("Name at least one file to mine.")
        if self.output and self.output.suffix.lower() in _NON_CSV_SUFFIXES:
            raise InputError(
                f"Estimates are written as CSV. Call the output {self.output.stem}.csv."
            )


class SelectionOptions(_EncodingOptions, FilterOptions, title="filters"):
    subfield: TextListOption = TextListOption(
        "such as oncology; by default all studies, then each subfield", metavar="NAMES"
    )
    cox_only: BooleanOption = BooleanOption("keep abstracts that mention Cox, as in the paper")
    exclude: TextListOption = TextListOption(
        "leave out these papers, by id, PMID or DOI", metavar="IDS"
    )


class PoolingOptions(_PositionalFileOptions, SelectionOptions):
    estimates: Argument[Any, Any] = Argument(
        "what `mine` wrote or returned, or any table with the columns hr, lower and upper",
        kw_only=False,
    )
    output: OutputOption[Path | None] = OutputOption(
        "the prior file to write", default=None, kw_only=False
    )
    pooling: ChoiceOption[Literal["paper", "mixture", "selection"]] = ChoiceOption(
        "the paper's Normal prior; a scale mixture from which sampling noise is removed; or that"
        " mixture, corrected for the preference for significant results",
        default="paper",
    )
    events: IntegerOption[int | None] = IntegerOption(
        "the events that your trial plans, for `--pooling selection`; by default the studies'"
        " typical size"
    )
    min_studies: IntegerOption[int] = IntegerOption(
        "a smaller group is filled up to this many from the whole",
        default=MIN_STUDIES,
        minimum=0,
        maximum=1000,
    )
    bootstrap: IntegerOption[int] = IntegerOption(
        "resamples for the interval of the SD", default=500, minimum=0, maximum=100_000
    )
    seed: SeedOption = SeedOption(
        "for resampling, cross-validation and random sample sizes", default=0
    )

    def _validate(self) -> None:
        if not self.is_set("estimates"):
            raise InputError(
                "Name the estimates to pool: a file that `bfcox mine` wrote, or the shipped corpus,"
                " which `bfcox demo` saves as bfcox-demo/estimates.csv."
            )
        if self.pooling != "selection":
            self.validate_unset("events", reason="needs `--pooling selection`.")


class ElicitOptions(PoolingOptions, title="the paper's analyses, instead of priors"):
    analysis: ChoiceOption[
        Literal["funnel", "descriptives", "sample-sizes", "comparison", "retention"] | None
    ] = ChoiceOption("which of the paper's tables or checks to compute")
    runs: IntegerOption[int] = IntegerOption(
        "draws of `--analysis sample-sizes`", default=100_000, maximum=1_000_000
    )
    against: EstimatesOption = EstimatesOption(
        "the second set of estimates for `--analysis comparison`"
    )

    def _validate(self) -> None:
        if not any(
            isinstance(source, str | os.PathLike) for source in (self.estimates, self.against)
        ):
            self.validate_unset(
                "encoding", reason="is for files, not for a table that is already read."
            )
        if self.analysis:
            for_priors = ("output", "pooling", "min_studies", "bootstrap")
            self.validate_unset(*for_priors, reason="is for priors, not for --analysis.")
        if self.analysis not in (None, "sample-sizes"):
            self.validate_unset("seed", reason=f"has no effect on `--analysis {self.analysis}`.")
        if self.analysis != "sample-sizes":
            self.validate_unset("runs", reason="needs `--analysis sample-sizes`.")
        if self.analysis != "comparison":
            self.validate_unset("against", reason="needs `--analysis comparison`.")
        elif not self.is_set("against"):
            raise InputError("`--analysis comparison` needs a second table: give --against.")

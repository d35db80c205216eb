"""`bfcox.mine`."""

import logging

from bfcox.api.options.literature import MineOptions
from bfcox.api.public_api import public_api
from bfcox.base.files import validate_outputs
from bfcox.literature.filters import parse_keywords
from bfcox.literature.journals.subfields import build_journal_index
from bfcox.literature.mining.inputs import list_files
from bfcox.literature.mining.pipeline import mine_files
from bfcox.literature.mining.results import Mining
from bfcox.literature.mining.scanning import ScanSpec


@public_api(MineOptions)
def mine(options: MineOptions) -> Mining:
    """Extract hazard ratios from abstracts and from records of ClinicalTrials.gov.

    The rules are those of Linde et al. (2025).
    Formats are detected from the content. With an `output`, an interrupted run over several files
    resumes after the files that it finished.

    Returns
    -------
    Mining
        With the counts of `records`, `papers` and `estimates`; `to_frame()` gives the rows. It can
        be handed to `elicit`.

    Examples
    --------
    A made-up abstract stands in for an export such as "pubmed.nbib".

    >>> from pathlib import Path
    >>> Path("made-up.txt").write_text("Fewer died (HR 0.61; 95% CI, 0.42 to 0.88).")
    >>> bfcox.mine("made-up.txt", "estimates.csv").to_frame()
    """
    parse_keywords(options.keyword)  # validate before any file is read
    paths = list_files(options.files)
    output_path = options.output.expanduser() if options.output else None
    if output_path:
        validate_outputs(
            [output_path], paths
        )  # `paths` includes the files in directories and patterns
    scan_spec = ScanSpec(
        keep_all=options.keep_all or options.design == "randomised",  # few trials name Cox
        all_matches=options.all_matches,
        assume_level=options.assume_level,
        keywords=options.keyword,
        endpoint=options.endpoint,
        text_column=options.text_column,
        encoding=options.encoding,
    )
    result = mine_files(
        paths,
        output_path,
        scan_spec,
        options.build_filter_spec(),
        build_journal_index(options.journals, options.encoding),
        workers=options.workers,
        scheduler=options.scheduler,
    )
    for warning in result.warnings:
        logging.getLogger("bfcox").warning(warning)
    return result

"""Build estimates.csv, priors.json and rct.json as those in corpus/ were built.

    python scripts/rebuild_corpus.py ABSTRACTS... [--hold-out KEY.csv] [--folder rebuilt]

A released prior's name keeps its distribution, so this never writes to corpus/.
ABSTRACTS is anything that `bfcox mine` reads. KEY.csv lists papers, by PubMedID, Title and any
TrialRegistration, that `trials` and `rct` must not learn from, so that they can be scored on them.
"""

import argparse
import hashlib
from pathlib import Path

import pandas as pd

import bfcox
from bfcox.base.files import shipped, write_json
from bfcox.literature.journals.names import make_journal_key
from bfcox.literature.pooling.row_filters import parse_registry_numbers
from bfcox.priors.stored import save_priors

# Of 0, 30, 100 and 300 studies, 100 gave the subfields the best cross-validated score.
POOLING = {"pooling": "mixture", "min_studies": 100, "bootstrap": 2000}


def find_held_out_ids(papers: pd.DataFrame, key_file: str) -> list[str]:
    """The ids of the papers in the key, by PMID or title, and of other reports of their trials."""
    key = pd.read_csv(key_file, dtype=str, keep_default_na=False)
    titles, pmids = set(key["Title"].map(make_journal_key)) - {""}, set(key["PubMedID"]) - {""}
    listed = papers["pmid"].isin(pmids) | papers["title"].map(make_journal_key).isin(titles)
    registered = ";".join(key.get("TrialRegistration", [])).replace("/", ";")
    numbers = papers["registry_id"].map(parse_registry_numbers)
    trials = parse_registry_numbers(registered).union(*numbers[listed])
    return sorted(set(papers["id"][listed | numbers.map(trials.intersection).map(bool)]))


def save_rct(estimates: Path, held_out_ids: list[str], path: Path) -> None:
    result = bfcox.elicit(
        estimates,
        subfield="all",
        design="randomised",
        exclude=held_out_ids,
        pooling="selection",
        bootstrap=2000,
    )
    print(result)
    record = result.build_provenance(result.priors[0])
    record["sha256"] = hashlib.sha256(estimates.read_bytes()).hexdigest()
    selection = record.pop("selection")
    record["reporting"] = selection["reporting"]
    write_json(path, {"mixture": selection["mixture"], "provenance": record})


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("abstracts", nargs="+")
    parser.add_argument("--hold-out")
    parser.add_argument("--folder", type=Path, default=Path("rebuilt"))
    arguments = parser.parse_args()
    if arguments.folder.resolve() == shipped("corpus").resolve():
        parser.error("The released priors must stay as they are. Choose another --folder.")

    # Few trial abstracts name Cox's model, so that condition of the paper's query is dropped.
    full_path, estimates = arguments.folder / "with_text.csv", arguments.folder / "estimates.csv"
    mined = bfcox.mine(arguments.abstracts, full_path, keep_all=True)
    rows = pd.read_csv(full_path, dtype=str, keep_default_na=False)
    rows.drop(columns=["title", "matched", "checksum"]).to_csv(estimates, index=False)
    held_out_ids = find_held_out_ids(rows, arguments.hold_out) if arguments.hold_out else []
    print(mined, f"Held out from trials: {len(held_out_ids)} papers.", sep="\n\n")

    trials = bfcox.elicit(
        estimates, subfield="all", design="randomised", exclude=held_out_ids, **POOLING
    )
    subfields = bfcox.elicit(estimates, **POOLING)
    print(trials, subfields, sep="\n\n")
    save_priors(
        arguments.folder / "priors.json",
        [trials.prior.named("trials"), *(pooled.prior for pooled in subfields.priors)],
        [
            result.build_provenance(pooled)
            for result in (trials, subfields)
            for pooled in result.priors
        ],
    )
    save_rct(estimates, held_out_ids, arguments.folder / "rct.json")


if __name__ == "__main__":
    main()

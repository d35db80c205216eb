import gzip
import itertools
import json
import subprocess
import sys
from dataclasses import replace

import pytest

import bfcox
from bfcox import InputError
from bfcox.literature.mining import pipeline as mining
from tests.cluster import cluster  # noqa: F401
from tests.literature import exports
from tests.literature.exports import (
    PAPERS,
    WRITERS,
    format_article,
    format_article_set,
    make_paper,
    write_file,
)


def mine_valid_estimates(*files, **options):
    return [
        (row.pmid, row.hr)
        for row in bfcox.mine(files, workers=1, **options).rows
        if not row.excluded
    ]


@pytest.fixture
def write(tmp_path):
    numbers = itertools.count()

    def write(content, name=None):
        is_xml = isinstance(content, str)
        name = name or f"{next(numbers)}.{'xml' if is_xml else 'jsonl'}"
        return write_file(
            tmp_path / name, content if is_xml else exports.format_json_lines(content)
        )

    return write


def test_a_row_can_be_traced_to_its_text(write, tmp_path, cli):
    output = tmp_path / "estimates.csv"
    counts = cli("mine", write(PAPERS), "-o", output, "--json").json
    assert (counts["records"], counts["estimates"], counts["subfields"]) == (3, 3, {"oncology": 3})
    assert (
        output.read_text("utf-8").splitlines()[1].startswith("pmid:101,0.80,0.64,1.00,95,triple,,")
    )
    row = bfcox.mine(write(PAPERS)).rows[0]
    assert PAPERS[0].abstract[row.start : row.end] == row.matched == "HR 0.80; 95% CI 0.64–1.00"


def test_the_papers_query_and_rules(write):
    path = write(
        [
            make_paper(
                1, abstract="By Cox: HR 2.0 (95% CI 1.0-4.0), then HR 3.0 (95% CI 1.0-9.0)."
            ),
            make_paper(2, abstract="No model is named (HR 2.0; 95% CI 1.0-4.0)."),
            make_paper(3, abstract="A Cox model gave a hazard ratio of 2.0 (p = 0.01)."),
            make_paper(4, abstract="By Cox, HR 2.0 (CI 1.0-4.0)."),
            make_paper(5, "1.10", "1.00", "4.00"),
            make_paper(6, abstract="Cox rowed for three hours."),
        ]
    )
    result = bfcox.mine(path)
    assert (result.records, result.papers, result.estimates) == (6, 4, 1)
    assert result.excluded == {"no estimate": 1, "level not stated": 1, "not log-symmetric": 1}
    assert mine_valid_estimates(path, keep_all=True) == [("1", "2.0"), ("2", "2.0")]
    assert mine_valid_estimates(path, all_matches=True) == [("1", "2.0"), ("1", "3.0")]
    assumed = bfcox.mine(path, assume_level=90).rows[2]
    assert (assumed.level, assumed.level_source, assumed.excluded) == (90, "assumed", "")


def test_finding_nothing_is_a_success(write, tmp_path, cli):
    path, output = write([make_paper(1, abstract="Rain.")]), tmp_path / "none.csv"
    assert cli("mine", path, "-o", output, "--json").json["estimates"] == 0
    assert bfcox.mine(path, output).to_frame().empty


def test_filters(write):
    trial = make_paper(2, year=2020, title="A randomised controlled trial in breast  cancer")
    trial = replace(
        trial, abstract=f"Patients were randomly assigned to drug or placebo. {trial.abstract}"
    )
    path = write([make_paper(1, year=1999), trial, make_paper(3, year=None)])
    for options, pmids in [
        ({"years": "2000-2020"}, "2"),
        ({"years": "-1999"}, "1"),
        ({"years": (1999, None)}, "12"),
        ({"years": 2020}, "2"),
        ({"design": "Randomized"}, "2"),
        ({"design": "other"}, "13"),
        ({"keyword": "Breast cancer,.*"}, "2"),
        ({"keyword": "reast"}, ""),
    ]:
        assert "".join(pmid for pmid, _ in mine_valid_estimates(path, **options)) == pmids, options
    with pytest.raises(InputError, match="`years`"):
        bfcox.mine(path, years="2020-2000")


def test_an_encoding_can_be_named(tmp_path, cli):
    text = f'title,abstract\nŁódź study,"{PAPERS[0].abstract.replace("ï", "i")}"\n'
    path, output = write_file(tmp_path / "a.csv", text.encode("cp1250")), tmp_path / "out.csv"
    assert cli("mine", path, "-o", output, "--encoding", "cp1250").status == 0
    write_file(output, output.read_text("utf-8").encode("cp1250"))
    assert bfcox.elicit(output, encoding="cp1250", keyword="łódź").priors[0].studies == 1


def test_a_journal_list_replaces_the_built_in_rules(write, tmp_path):
    journals = write_file(tmp_path / "j.csv", f"journal,subfield\n{PAPERS[0].journal},psychiatry\n")
    assert bfcox.mine(write(PAPERS), journals=journals).subfields == {"psychiatry": 3}


def test_the_same_papers_in_every_format_count_once(tmp_path):
    for name, writer in WRITERS.items():
        write_file(tmp_path / name, writer(PAPERS))
    result = bfcox.mine(tmp_path, workers=1)
    assert (result.records, result.estimates) == (3 * len(WRITERS), 3)
    assert result.duplicates == result.records - 3


def test_a_copy_with_both_identifiers_joins_the_others_in_any_order(write):
    copies = [
        make_paper(1, doi="", journal=""),
        make_paper(1, pmid="", doi="https://doi.org/10.5555/MADE.1", year=None),
        make_paper(1, abstract="A Cox model gave a hazard ratio of..."),
    ]
    for order in itertools.permutations(copies):
        (row,) = bfcox.mine(write(order)).rows
        assert (row.hr, row.pmid, row.doi, row.year) == ("0.80", "1", "10.5555/made.1", 2015)
        assert row.subfields == ("oncology",)


def test_colliding_local_ids_are_made_unique(tmp_path):
    for name, made_up in zip("ab", PAPERS, strict=False):
        write_file(tmp_path / f"{name}.jsonl", json.dumps({"id": 1, "text": made_up.abstract}))
    assert [row.id for row in bfcox.mine(tmp_path / "*.jsonl", workers=1).rows] == ["1", "1 (2)"]


def test_revisions_and_deletions(write):
    baseline = write(exports.format_pubmed_xml(map(make_paper, (1, 2, 3, 4))), "pubmed24n0001.xml")
    changes = [
        format_article(make_paper(1, "2.0", "1.0", "4.0")),
        format_article(make_paper(2, abstract="Rain.")),
    ]
    update = write(format_article_set(*changes, deleted=[3, 99]), "pubmed24n0002.xml")
    assert (
        mine_valid_estimates(baseline, update)
        == mine_valid_estimates(update, baseline)
        == [("1", "2.0"), ("4", "0.80")]
    )
    assert bfcox.mine([baseline, update], workers=1).withdrawn == 2
    reinstated = write(exports.format_pubmed_xml([make_paper(3)]))
    assert ("3", "0.80") in mine_valid_estimates(baseline, update, reinstated)
    assert mine_valid_estimates(write([make_paper(3)]), update) == [("1", "2.0")]


@pytest.mark.parametrize("newer", [{"revised": 2021}, {"version": 2, "revised": 2019}])
def test_the_newer_revision_wins_in_either_order(write, newer):
    old = write(exports.format_pubmed_xml([make_paper(1), make_paper(2)]))
    changed = [make_paper(1, "2.0", "1.0", "4.0"), make_paper(2, abstract="Rain.")]
    new = write(format_article_set(*(format_article(p, **newer) for p in changed)))
    assert mine_valid_estimates(old, new) == mine_valid_estimates(new, old) == [("1", "2.0")]


def make_correction_link(kind, pmid):
    comment = f'<CommentsCorrections RefType="{kind}"><PMID>{pmid}</PMID></CommentsCorrections>'
    return f"<CommentsCorrectionsList>{comment}</CommentsCorrectionsList>"


RETRACTED_TYPE = "<PublicationType>Retracted Publication</PublicationType>"


@pytest.mark.parametrize(
    "news",
    [
        format_article_set(format_article(make_paper(1), inside=RETRACTED_TYPE)),
        format_article_set(
            format_article(
                make_paper(1, abstract=""), after=make_correction_link("RetractionIn", 9)
            )
        ),
        format_article_set(
            format_article(
                make_paper(9, abstract=""), after=make_correction_link("RetractionOf", 1)
            )
        ),
        format_article_set(
            format_article(make_paper(1, abstract="Gone.", title="WITHDRAWN: A study"))
        ),
        exports.format_medline([make_paper(1)]).replace(
            "FAU -", "RIN - J Made. 2016. PMID: 9\nFAU -"
        ),
        exports.format_abstract_text([make_paper(1)]).replace("1. ", "1. RETRACTED ARTICLE\n\n", 1),
        exports.format_abstract_text([make_paper(1)]).replace("Comment in", "Retraction in"),
        exports.format_ris(
            [make_paper(1, pmid="", abstract="", title="RETRACTED ARTICLE: A study")]
        ),
        exports.format_web_of_science(
            [make_paper(1, title="A study (Retracted article. See vol. 3)")]
        ),
    ],
    ids=range(9),
)
def test_a_retraction_anywhere_excludes_the_paper(write, news):
    paths = [
        write([make_paper(1), make_paper(2, title="Retraction of the eyelid")]),
        write(news, "news.txt"),
    ]
    for order in paths, paths[::-1]:
        result = bfcox.mine(order, workers=1)
        assert (result.estimates, result.excluded) == (1, {"retracted": 1})


@pytest.mark.parametrize(
    ("forward", "back"),
    [
        ("UpdateIn", "UpdateOf"),
        ("CorrectedandRepublishedIn", "CorrectedandRepublishedFrom"),
        ("RetractedandRepublishedIn", "RetractedandRepublishedFrom"),
    ],
)
@pytest.mark.parametrize("doi", ["10.5555/made.1", "10.5555/made.2"])
def test_a_republished_paper_counts_once_by_its_later_numbers(write, forward, back, doi):
    old, new = make_paper(1), make_paper(2, "2.0", "1.0", "4.0", doi=doi)
    for on_old, on_new in (
        (make_correction_link(forward, 2), ""),
        ("", make_correction_link(back, 1)),
    ):
        copies = [format_article(old, after=on_old), format_article(new, after=on_new)]
        for order in copies, copies[::-1]:
            assert mine_valid_estimates(write([old]), write(format_article_set(*order))) == [
                ("2", "2.0")
            ]


def test_a_paper_is_superseded_only_by_an_update_with_an_estimate(write):
    old = write(
        format_article_set(format_article(make_paper(1), after=make_correction_link("UpdateIn", 2)))
    )
    assert (
        mine_valid_estimates(old)
        == mine_valid_estimates(old, write([make_paper(2, abstract="Cox: no HR.")]))
        == [("1", "0.80")]
    )
    assert bfcox.mine([old, write([make_paper(2)])], workers=1).excluded == {"superseded": 1}


def test_deleting_one_version_leaves_the_other(write):
    both = write(
        format_article_set(
            format_article(make_paper(1)),
            format_article(make_paper(1, "2.0", "1.0", "4.0"), version=2),
        )
    )
    first = write(format_article_set(deleted=[1]))
    second = write(format_article_set(deleted=[1]).replace('Version="1"', 'Version="2"'))
    assert (
        mine_valid_estimates(both, second)
        == mine_valid_estimates(write([make_paper(1)]), second)
        == [("1", "0.80")]
    )
    assert mine_valid_estimates(both, first) == [("1", "2.0")]
    assert mine_valid_estimates(both, first, second) == []


def test_unknown_years_are_counted_separately(write):
    result = bfcox.mine(
        write([make_paper(1, year=1999), make_paper(2), make_paper(3, year=None)]), years="2000-"
    )
    assert (result.papers, result.filtered, result.unknown_year) == (1, 1, 1)
    assert "1  papers of unknown year" in str(result)


def test_trials_need_not_name_cox_but_must_compare_their_arms(write):
    opening, numbers = "We randomly assigned 400 women.", "(HR 0.70; 95% CI 0.55-0.89)."
    trial = make_paper(1, abstract=f"{opening} Deaths were fewer {numbers}")
    marker = make_paper(2, abstract=f"{opening} Low expression predicted survival {numbers}")
    assert mine_valid_estimates(write([trial, marker, make_paper(3)]), design="randomised") == [
        ("1", "0.70")
    ]


def test_missing_metadata_is_reported_once(write, tmp_path):
    bare = [
        write_file(tmp_path / name, f'abstract\n"{PAPERS[0].abstract}"\n')
        for name in ("a.csv", "b.csv")
    ]
    undated = write([make_paper(1, year=None), make_paper(2, year=None, title="")], "c.jsonl")
    first, second = bfcox.mine([*bare, undated, write(PAPERS)], workers=1).warnings
    assert first.startswith("Found no journal, year, title or identifier in a.csv, b.csv.")
    assert second.startswith("Found no year in c.jsonl.")


def test_an_export_without_abstracts_says_how_to_get_them(write):
    command = [sys.executable, "-m", "bfcox", "mine", write([make_paper(1, abstract="")]), "--json"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(finished.stdout)["records"] == 1
    assert "no abstracts. Export again" in finished.stderr


def test_an_input_is_never_overwritten(write):
    path = write(PAPERS)
    with pytest.raises(InputError, match="is an input"):
        bfcox.mine(path.parent, path)
    assert path.read_text("utf-8") == exports.format_json_lines(PAPERS)


def test_a_full_disk_preserves_the_existing_output(write, tmp_path):
    resource = pytest.importorskip("resource")
    path, output = (
        write(map(make_paper, range(1, 500))),
        write_file(tmp_path / "out.csv", "earlier"),
    )
    finished = subprocess.run(
        [sys.executable, "-B", "-m", "bfcox", "mine", path, "-o", output],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000)),
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 2
    assert finished.stderr.startswith(f"bfcox: Cannot write {output}")
    assert (output.read_text(), len(list(tmp_path.iterdir()))) == ("earlier", 2)


@pytest.fixture
def baseline(tmp_path):
    """Twelve files, each of which revises and deletes records of the one before."""
    (directory := tmp_path / "baseline").mkdir()
    for n in range(1, 13):
        papers = [make_paper(pmid, year=2000 + n) for pmid in range(100 * n, 100 * n + 150)]
        xml = format_article_set(*map(format_article, papers), deleted=[100 * n - 1])
        write_file(directory / f"pubmed24n{n:04}.xml.gz", gzip.compress(xml.encode()))
    return directory


def test_results_are_the_same_on_one_core_two_cores_and_a_failing_cluster(baseline, cluster):  # noqa: F811
    alone = bfcox.mine(baseline, workers=1)
    assert alone.estimates == 1250 - 11
    assert bfcox.mine(baseline, workers=2) == alone
    with cluster.kill_busy_worker():
        assert bfcox.mine(baseline, scheduler=cluster.address) == alone


def test_an_interrupted_run_resumes_from_its_checkpoints(baseline, tmp_path, monkeypatch, cli):
    output, scanned, scan_file = tmp_path / "out.csv", [], mining.scan_file

    def stop_at_the_sixth(rules, path):
        scanned.append(path.name[9:13])
        if len(scanned) == 6:
            raise KeyboardInterrupt
        return scan_file(rules, path)

    monkeypatch.setattr(mining, "scan_file", stop_at_the_sixth)
    assert cli("mine", baseline, "-o", output, "--workers", 1).status == 130
    assert not output.exists()
    write_file(baseline / "pubmed24n0002.xml.gz", exports.format_pubmed_xml([make_paper(7)]))
    assert bfcox.mine(baseline, output, workers=1).resumed == 4
    assert list(map(int, scanned[6:])) == [2, *range(6, 13)]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["baseline", "out.csv"]
    bfcox.mine(baseline, tmp_path / "fresh.csv", workers=1)
    assert output.read_bytes() == (tmp_path / "fresh.csv").read_bytes()


def test_finished_files_are_not_reused_under_other_rules(write, tmp_path):
    files, output = [write([make_paper(1)]), write("", "empty.txt")], tmp_path / "out.csv"
    with pytest.raises(InputError, match="empty"):
        bfcox.mine(files, output, workers=1)
    write("Rain.", "empty.txt")
    result = bfcox.mine(files, output, workers=1, keyword="snow")
    assert (result.resumed, result.estimates) == (0, 0)


def test_skimming_xml_loses_no_abstract_that_writes_hr_with_a_subscript(tmp_path):
    text = "<AbstractText>Risk rose (HR<sub>adj</sub> 2.0, 95% CI 1.0-4.0).</AbstractText>"
    article = f"<PubmedArticle><PMID>1</PMID><Abstract>{text}</Abstract></PubmedArticle>"
    (tmp_path / "one.xml").write_text(f"<PubmedArticleSet>{article}</PubmedArticleSet>")
    assert bfcox.mine(tmp_path / "one.xml", keep_all=True).estimates == 1

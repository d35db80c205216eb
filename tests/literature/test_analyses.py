"""The estimates here are made up."""

import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bfcox
from bfcox.reporting.plots.figures import write_plot

ESTIMATES = r"""id,hr,lower,upper,level,excluded,journal,subfields
a,0.5,0.25,1,95,,The Tumour,oncology
a,4,2,8,95,retracted,The Tumour,oncology
b,2,1,4,95,,TUMOUR (Oslo),oncology
c,1.2,1.2,1.3,95,estimate equals a bound,Tumour,oncology
d,,,,,no estimate,Tumour,oncology
e,,,,,no estimate,Blood Tumours,oncology; $\bad$
f,8,4,16,95,,Blood,$\bad$
g,1,0.5,2,95,,,
"""


@pytest.fixture
def path(tmp_path):
    (tmp_path / "estimates.csv").write_text(ESTIMATES)
    return tmp_path / "estimates.csv"


def test_funnel(path):
    assert bfcox.elicit(path, analysis="funnel").to_frame().to_numpy().tolist() == [
        ["all", 3, 7, 5, 4],
        [r"$\bad$", 2, 2, 1, 1],
        ["oncology", 2, 5, 3, 2],
    ]


def test_retention(path):
    (row,) = bfcox.elicit(path, analysis="retention", subfield="oncology").rows
    assert (row["journal"], row["papers"], row["s1"], row["s2"]) == ("The Tumour", 4, 3 / 4, 2 / 3)


def test_descriptives_agree_with_pandas(path):
    table = bfcox.elicit(path, analysis="descriptives", subfield="all").to_frame()
    ours = table.set_index("quantity").loc["b", "n":].tolist()
    assert ours == pytest.approx(pd.Series(np.log([0.5, 2, 8, 1])).describe().tolist())


def test_sample_sizes_agree_with_a_plain_loop(path):
    result = bfcox.elicit(path, analysis="sample-sizes", subfield="all")
    b, se = np.log([0.5, 2, 8, 1]), np.log(2) / stats.norm.ppf(0.975)
    sizes = np.random.default_rng(5).uniform(10, 10_000, (5000, 4))
    plain = [np.sqrt(2 * np.sum((n - 1) * se**2 + n * b**2) / (2 * n.sum() - 1)) for n in sizes]
    assert len(result.samples[0]) == 100_000
    assert stats.ks_2samp(result.samples[0], plain).pvalue > 0.01


def test_sample_sizes_run_in_bounded_memory():
    frame = pd.DataFrame({"hr": [2.0] * 2000, "lower": 1.0, "upper": 4.0})
    tracemalloc.start()
    (row,) = bfcox.elicit(frame, analysis="sample-sizes", runs=10_000).rows
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # all draws at once would take 160e6
    assert row["median"] == pytest.approx(row["paper_sd"], rel=1e-3)


def test_comparison(path):
    other = pd.DataFrame({"hr": [20.0, 0.05], "lower": [10, 0.025], "upper": [40, 0.1]})
    first, second = bfcox.elicit(path, analysis="comparison", against=other).rows
    assert (first["studies"], second["studies"], first["ks_distance"]) == (4, 2, 1)
    assert second["median_abs_b"] == pytest.approx(np.log(20))
    assert first["ks_p"] == pytest.approx(2 / 15)  # two of the 15 orders separate 4 from 2


@pytest.mark.parametrize("name", ["funnel", "descriptives", "sample-sizes", "retention"])
def test_command_line_gives_table_plot_and_json(cli, path, tmp_path, name):
    plot, table = tmp_path / "plot.svg", tmp_path / "table.csv"
    rows = cli("elicit", path, "--analysis", name, "--plot", plot, "--table", table, "--json").json[
        "rows"
    ]
    assert len(pd.read_csv(table)) == len(rows) > 1
    assert "oncology" in plot.read_text()


def test_plots_keep_users_text_as_text(path):
    comparison = bfcox.elicit(path, analysis="comparison", against=path, subfield=r"$\bad$")
    for result in bfcox.elicit(path, bootstrap=0), comparison:
        write_plot(result, stream := io.StringIO(), format="svg")
        assert r"$\bad$" in stream.getvalue()

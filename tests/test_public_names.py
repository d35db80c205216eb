"""What `help()` shows for each public name, and the spelling of its errors."""

import doctest
import inspect
from typing import get_args

import pytest
from matplotlib import pyplot

import bfcox

FUNCTIONS = [name for name in bfcox.__all__ if inspect.isfunction(getattr(bfcox, name))]
NEED_A_NETWORK = ("fetch", "setup_stan")


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_its_return_type_and_that_type_is_public(name):
    function = getattr(bfcox, name)
    assert "Returns\n" in function.__doc__
    assert ">>> " in function.__doc__
    returned = inspect.signature(function, eval_str=True).return_annotation
    for kind in get_args(returned) or [returned]:
        assert not kind.__module__.startswith("bfcox") or getattr(bfcox, kind.__name__) is kind


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=pytest.mark.slow if name == "design" else ())
        for name in [*FUNCTIONS, "Trial"]
        if name not in NEED_A_NETWORK
    ],
)
def test_the_examples_in_a_docstring_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_examples(getattr(bfcox, name).__doc__)
    assert examples
    exec("".join(example.source for example in examples), {"bfcox": bfcox})
    pyplot.close("all")


def test_functions_without_a_command_name_keywords_too():
    with pytest.raises(bfcox.InputError, match="`name` must be one of cgd"):
        bfcox.example("colon")
    with pytest.raises(bfcox.InputError, match="`seed` must be"):
        bfcox.marginal_likelihood([1.0, 2.0], abs, seed=-1)

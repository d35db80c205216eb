"""Formatters are looked up at run time, so a missing one is otherwise found only when printed."""

import inspect
import pkgutil
from importlib import import_module

import pytest

import bfcox
from bfcox.base.presentation import Note, Presentable, TextAttribute, find_formatter
from bfcox.base.results import Result
from bfcox.reporting import text


def list_leaf_classes(base):
    """The subclasses of `base` in bfcox that have no subclass themselves."""
    for module in pkgutil.iter_modules(text.__path__):
        import_module(f"{text.__name__}.{module.name}")
    leaves, pending = [], [base]
    while pending:
        owner = pending.pop()
        subclasses = [sub for sub in owner.__subclasses__() if sub.__module__.startswith("bfcox.")]
        pending += subclasses
        if not subclasses:
            leaves.append(owner)
    return leaves


@pytest.mark.parametrize("base", [Result, Note])
def test_every_result_and_note_has_a_formatter(base):
    owners = [owner for owner in list_leaf_classes(base) if owner.__str__ is base.__str__]
    assert len(owners) > 10
    assert [owner for owner in owners if not find_formatter(owner, "__str__")] == []


def test_every_text_attribute_has_a_formatter():
    attributes = [
        (owner, name)
        for owner in list_leaf_classes(Presentable)
        for name, value in inspect.getmembers_static(owner)
        if isinstance(value, TextAttribute)
    ]
    assert attributes
    assert [attribute for attribute in attributes if not find_formatter(*attribute)] == []


def test_error_rates_of_a_design_can_be_printed():
    design = bfcox.design(hr=0.7, looks=[100], runs=0)
    for rate in (design.power, design.type_1_error):
        assert f"formula={rate.formula!r}" in str(rate)

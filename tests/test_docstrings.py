"""Every public name explains itself, and its examples run."""

import doctest
import inspect
from types import FunctionType

import matplotlib
import pytest
from matplotlib import pyplot

import fastbandit as fb
from fastbandit import extend

EXTENSION_CLASSES = [name for name in extend.__all__ if inspect.isclass(getattr(extend, name))]
PUBLIC = {name: getattr(fb, name) for name in fb.__all__ if callable(getattr(fb, name))}
PUBLIC |= {name: getattr(extend, name) for name in EXTENSION_CLASSES}
RESULTS = {"Estimate", "Study"}  # users receive these, and never make them
ALREADY_RUN = set()  # the policies inherit most of their methods
each_name = pytest.mark.parametrize("name", PUBLIC)


def public_members(thing):
    """Its methods and properties that are ours, inherited ones included."""
    for base in getattr(thing, "__mro__", ()):
        if base.__module__.startswith("fastbandit"):
            for name, member in vars(base).items():
                if not name.startswith("_") and isinstance(member, property | FunctionType):
                    yield name, member


@each_name
def test_the_docstring_names_every_parameter_and_has_an_example(name):
    thing, text = PUBLIC[name], inspect.getdoc(PUBLIC[name])
    if inspect.isclass(thing) and issubclass(thing, Warning):
        assert text != inspect.getdoc(UserWarning)
        return
    assert "Examples\n--------" in text and ">>>" in text
    if name not in RESULTS:
        listed = {
            word.strip("*")
            for line in text.partition("Parameters\n----------")[2].splitlines()
            if not line.startswith(" ")
            for word in line.partition(" : ")[0].split(", ")
        }
        assert set(inspect.signature(thing).parameters) <= listed


@each_name
def test_the_examples_give_what_they_show(name, tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    thing, runner = PUBLIC[name], doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for label, member in [(name, thing), *public_members(thing)]:
        if (text := inspect.getdoc(member)) and text not in ALREADY_RUN:
            ALREADY_RUN.add(text)
            runner.run(doctest.DocTestParser().get_doctest(text, {}, label, None, 0))
    pyplot.close("all")
    assert runner.failures == 0

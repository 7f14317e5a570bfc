import pkgutil
import re
from importlib import import_module

import pytest

import glmem
from glmem.text.patterns import Deferred, regex


def test_a_pattern_is_compiled_only_when_it_is_used():
    broken = regex("(")
    assert broken.pattern == "("
    with pytest.raises(re.error):
        broken.match("")


def test_a_pattern_keeps_its_flags():
    assert regex(rb"^a", re.IGNORECASE | re.MULTILINE).findall(b"A\na") == [b"A", b"a"]


def test_every_pattern_compiles():
    """A mistake in one would otherwise wait for the rare text that needs it."""
    names = (module.name for module in pkgutil.walk_packages(glmem.__path__, "glmem."))
    modules = [import_module(n) for n in names if not n.endswith("__main__") and ".tui" not in n]
    patterns = [v for module in modules for v in vars(module).values() if isinstance(v, Deferred)]
    assert len(patterns) > 30
    for pattern in patterns:
        pattern.search(pattern.pattern[:0])

"""Faults are brought about in forked processes. `--hypothesis-profile=long` makes the long runs."""

import os

import pytest
from hypothesis import settings

collect_ignore_glob = [] if hasattr(os, "fork") else ["*.py"]


@pytest.fixture
def long_run():
    return settings().max_examples >= settings.get_profile("long").max_examples

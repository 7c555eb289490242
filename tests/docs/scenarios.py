"""Ties a test to the block of the manual that it uses."""

import functools
import importlib
from pathlib import Path

import pytest

from tests.docs.manual import key_of


def scenario(page, heading, number=1):
    """Gives an async test the `number`th block under `heading`, as the fixture `example`.

    The test fails unless it enters every function of the block, lambdas included.
    """
    key = key_of(page, heading, number)

    def decorate(test):
        @functools.wraps(test)
        async def run(**fixtures):
            await test(**fixtures)
            fixtures["example"].assert_all_ran()

        run.example_key = key
        return pytest.mark.parametrize("example", [key], indirect=True)(run)

    return decorate


def keys_with_a_scenario():
    """Reads the modules, so that it does not matter which tests this run has selected."""
    return {
        test.example_key
        for path in Path(__file__).parent.glob("test_*.py")
        for name, test in vars(importlib.import_module(f"{__package__}.{path.stem}")).items()
        if name.startswith("test_") and hasattr(test, "example_key")
    }

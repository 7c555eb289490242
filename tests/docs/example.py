"""Runs a block of the manual, and notes which of its functions are entered."""

import ast
import builtins
import re
import sys
import types
from pathlib import Path

import pytest


class Example:
    def __init__(self, block, folder, monkeypatch):
        self._block, self._monkeypatch = block, monkeypatch
        self._functions, self._entered = None, set()
        monkeypatch.chdir(folder)
        # A builtin, so that it is also found in a module that pytest imports.
        monkeypatch.setattr(builtins, "_note_entry", self._entered.add, raising=False)

    def load(self, addresses=None):
        """The block as a module. `addresses` maps each outside one in its text to the test's."""
        code = compile(self._prepare(addresses or {}), self._block.page, "exec")
        module = types.ModuleType("example")
        self._monkeypatch.setitem(sys.modules, "example", module)
        exec(code, vars(module))
        return module

    def run_tests(self):
        """Gives the block to a pytest of its own, which like a reader's has no settings."""
        Path("pytest.ini").touch()
        Path("test_example.py").write_text(ast.unparse(self._prepare({})))
        no_nagging = "-Wignore:The configuration option"  # pytest-asyncio would like settings
        try:
            return pytest.main(["-q", no_nagging, "--import-mode=importlib", "test_example.py"])
        finally:
            sys.modules.pop("test_example", None)  # or the next block would get this one's tests

    def assert_all_ran(self):
        assert self._functions is not None, "The scenario never called example.load()."
        missed = [name for at, name in enumerate(self._functions) if at not in self._entered]
        assert not missed, f"Never entered: {', '.join(missed)}. Use each as a reader would."

    def _prepare(self, addresses):
        tree = ast.parse("\n" * (self._block.line - 1) + substitute(self._block.code, addresses))
        kinds = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
        functions = [node for node in ast.walk(tree) if isinstance(node, kinds)]
        self._functions = [
            f"{getattr(node, 'name', 'lambda')} ({self._block.page.name}:{node.lineno})"
            for node in functions
        ]
        for number, function in enumerate(functions):
            note_entry(function, number)
        return ast.fix_missing_locations(tree)


def substitute(code, addresses):
    rest = code
    for outside, own in addresses.items():
        assert outside in code, f"The example no longer holds {outside}. Update its scenario."
        code, rest = code.replace(outside, own), rest.replace(outside, "")
    left = re.findall(r"\b(?!attach:)\w+://[^\s\"']+", rest)
    assert not left, f"Replace {left} with a server that the test starts: example.load({{...}})."
    return code


def note_entry(function, number):
    """Rewrites the body, which unlike a tracer works in any thread and slows nothing else."""
    call = ast.Call(ast.Name("_note_entry", ast.Load()), [ast.Constant(number)], [])
    if isinstance(function, ast.Lambda):
        function.body = ast.BoolOp(ast.Or(), [call, function.body])
    else:
        # A docstring must stay first: it describes the tool or the command.
        function.body.insert(0 if ast.get_docstring(function) is None else 1, ast.Expr(call))

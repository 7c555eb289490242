"""Reads annotations as a type checker does, which also knows the names under `TYPE_CHECKING`.

Such a name is imported only if the model must fill in a parameter of that type. Those in a return
type, in a handler's parameters and in `Context[...]` never are: they may be slow or circular.
"""

import ast
import contextlib
import copy
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import SimpleNamespace, UnionType
from typing import (
    Annotated,
    Any,
    ForwardRef,
    Optional,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from typing_extensions import Format, get_annotations

from proteus_bot.agent.context import Context
from proteus_bot.agent.flow import Flow

T = TypeVar("T")

_WRAPPERS = (Annotated, Optional, Union, UnionType)


def layers_of(function: Any) -> Iterator[Any]:
    """The function, then what each partial or decorator around it holds."""
    while function is not None:
        yield function
        is_partial = isinstance(function, functools.partial)
        function = function.func if is_partial else getattr(function, "__wrapped__", None)


def is_plain(function: Any) -> bool:
    """A function, a method or a class, and not a partial or another object that can be called."""
    is_partial = isinstance(function, functools.partial)  # to 3.14's `inspect` it is a routine
    return (inspect.isroutine(function) or inspect.isclass(function)) and not is_partial


def signature_of(function: Callable[..., Any], *, follow_wrapped: bool = True) -> inspect.Signature:
    """An annotation that cannot be evaluated stays a string or a `ForwardRef`."""
    if isinstance(function, functools.partial):  # `update_wrapper` would hide what it has bound
        function = functools.partial(function.func, *function.args, **function.keywords)
    if sys.version_info >= (3, 14):
        return inspect.signature(
            function, follow_wrapped=follow_wrapped, annotation_format=Format.FORWARDREF
        )
    return inspect.signature(function, follow_wrapped=follow_wrapped)


def annotations_of(cls: type) -> dict[str, Any]:
    """Its own, left unevaluated in the same way."""
    return get_annotations(cls, format=Format.FORWARDREF)


def parts_of(hint: Any) -> Iterator[Any]:
    """The hint and each one within it, through aliases but not into classes."""
    waiting, seen = [hint], []
    while waiting:
        if (part := waiting.pop(0)) not in seen:
            seen.append(part)
            yield part
            waiting += [part.__origin__] if get_origin(part) is Annotated else get_args(part)
            waiting += [_value_of_alias(part)] if _is_alias(part) else []


class Namespace:
    """The names that the annotations of one function or class can use."""

    def __init__(self, owner: Any, *, may_import: bool = True) -> None:
        *_, owner = layers_of(owner)
        if not (is_plain(owner) or _is_alias(owner)):
            *_, owner = layers_of(type(owner).__call__)
        module = sys.modules.get(getattr(owner, "__module__", ""))
        self._globals: dict[str, Any] = getattr(
            owner, "__globals__", vars(module) if module else {}
        )
        self._code, self._may_import = getattr(owner, "__code__", None), may_import
        self._found: dict[str, Any] = {}

    def evaluate(self, annotation: Any) -> Any:
        """Raises `NameError` for a name that cannot be had."""
        holder = SimpleNamespace(__annotations__={"it": annotation})
        return self._finding_names(
            lambda: get_type_hints(holder, self._globals, self._found, include_extras=True)["it"]
        )

    def is_context(self, annotation: Any, kinds: tuple[type, ...] = (Context, Flow)) -> bool:
        """It evaluates as little as will tell, and so never what is in `Context[...]`."""
        try:
            is_within = any(self.is_context(one, kinds) for one in self._within(annotation))
            return is_within or any(annotation is kind for kind in kinds)
        except (NameError, AttributeError, SyntaxError, TypeError):
            return False

    def says_anything(self, annotation: Any) -> bool:
        """False for `Any`, and for a type that cannot be had."""
        try:
            hint = self.evaluate(annotation)
            return (hint.__value__ if _is_alias(hint) else hint) is not Any
        except NameError:
            return False

    def find(self, name: str) -> Any:
        """A name that the module lacks when it runs. Raises `NameError`."""
        frame = inspect.currentframe()
        while frame := frame and frame.f_back:  # a local of the function that defines this one
            if self._code in frame.f_code.co_consts and self._code and name in frame.f_locals:
                return frame.f_locals[name]
        if self._may_import and (statement := self._for_the_checker.pop(name, None)):
            code = compile(ast.Module([statement], []), "<TYPE_CHECKING>", "exec")
            try:
                self._finding_names(lambda: exec(code, self._globals, self._found))
            except ImportError as error:
                raise NameError(f"{name} cannot be imported: {error}") from None
            finally:  # it was taken out in case it names itself
                self._for_the_checker[name] = statement
        if name in self._found or name in ("Context", "Flow"):
            return self._found.get(name, Flow if name == "Flow" else Context)
        raise NameError(f"name {name!r} is not defined")

    def _within(self, annotation: Any) -> list[Any]:
        match annotation:
            case str(text) | ForwardRef(__forward_arg__=text) | ast.Constant(value=str(text)):
                return [ast.parse(text.strip(), mode="eval").body]
            case ast.Name() | ast.Attribute():
                return [self._finding_names(lambda: self._value_of(annotation))]
            case ast.BinOp(left=left, right=right):
                return [left, right]
            case ast.Subscript(value=head, slice=inner):
                [origin] = self._within(head)
                arguments: Any = inner.elts if isinstance(inner, ast.Tuple) else [inner]
            case _ if _is_alias(annotation):
                return [annotation.__value__]
            case _:
                origin, arguments = get_origin(annotation), get_args(annotation)
        if origin in _WRAPPERS:
            return list(arguments[:1] if origin is Annotated else arguments)
        return [origin] if origin else []

    def _value_of(self, name: ast.expr) -> Any:
        return eval(ast.unparse(name), self._globals, self._found)

    def _finding_names(self, work: Callable[[], T]) -> T:
        while True:
            try:
                return work()
            except NameError as error:
                if not error.name or error.name in self._found:
                    raise
                self._found[error.name] = self.find(error.name)

    @functools.cached_property
    def _for_the_checker(self) -> dict[str, ast.stmt]:
        """By name, the statement under `if TYPE_CHECKING:` that binds it and no other."""
        with contextlib.suppress(KeyError, OSError, TypeError):  # there is no source
            tree = ast.parse(inspect.getsource(sys.modules[self._globals["__name__"]]))
            return {
                name: statement
                for block in ast.walk(tree)
                if isinstance(block, ast.If) and ast.unparse(block.test).endswith("TYPE_CHECKING")
                for written in block.body
                for name, statement in _bindings(written)
            }
        return {}


def _bindings(statement: ast.stmt) -> Iterator[tuple[str, ast.stmt]]:
    match statement:
        case ast.Import(names=names) | ast.ImportFrom(names=names):
            for alias in names:
                alone = copy.copy(statement)
                alone.names = [alias]
                yield alias.asname or alias.name.partition(".")[0], alone
        case (
            ast.Assign(targets=[ast.Name(id=name)])
            | ast.AnnAssign(target=ast.Name(id=name))
            | ast.stmt(name=ast.Name(id=name))  # type: ignore[misc]  # `type X = ...`, from 3.12
        ):
            yield name, statement


def _value_of_alias(alias: Any) -> Any:
    """Python evaluates a `type` statement once, in its module, so a name is lent to the module."""
    try:
        return alias.__value__
    except NameError as error:
        module = vars(sys.modules[alias.__module__])
        if not error.name or error.name in module:
            raise
        module[error.name] = Namespace(alias).find(error.name)
        try:
            return _value_of_alias(alias)
        finally:
            del module[error.name]


def _is_alias(hint: Any) -> bool:
    return type(hint).__name__ == "TypeAliasType"  # `typing`'s, or that of `typing_extensions`

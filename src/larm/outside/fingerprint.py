"""What a teacher is made of: its code, and the values that are bound to it, each as a digest."""

import dis
import inspect
import logging
import os
import pickle
import re
import site
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from functools import partial
from hashlib import sha256
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

_Tree: TypeAlias = "str | dict[str, _Tree]"

_SCALARS = str, bytes, int, float, bool, complex, type(None)
_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
# These may change, and the answers stay what they were.
_CREDENTIAL = re.compile(r"(api_?keys?|password|(^|_)(secret(_key)?|token))$", re.IGNORECASE)
_PATIENCE = re.compile(r"timeout|retries", re.IGNORECASE)
_MOST_NAMED_KEYS, _DEEPEST, _DEEPEST_IN_LIBRARY, _WEIGHTS_SEEN = 32, 40, 4, 256


class Fingerprint(NamedTuple):
    parts: dict[str, str]  # by a path such as "self.prompt"
    changing: frozenset[str] = frozenset()  # what the teacher itself changes: counters, caches

    @classmethod
    def of(cls, teacher: Any) -> Self:
        return cls(dict(_flattened(_Walk(teacher).tree(teacher), "")))

    def differences(self, other: "Fingerprint") -> list[str]:
        changing = tuple(f"{path}." for path in self.changing | other.changing)
        paths = {path for path, _ in self.parts.items() ^ other.parts.items()}
        return sorted(path for path in paths if not f"{path}.".startswith(changing))

    def digest(self) -> str:
        return _digest(sorted(self.parts.items()))


class _Walk:
    """The user's own code is followed to all that it names. Of a library's objects, such as a
    client or a fitted model, only the public attributes and the weights count."""

    def __init__(self, teacher: Any) -> None:
        root = inspect.unwrap(getattr(teacher, "func", teacher))
        # The teacher may itself be installed.
        self._home = _package(root) if isinstance(root, FunctionType) else None
        self._seen: dict[int, Any] = {}

    def tree(self, value: Any, depth: int = 0, in_library: int = 0) -> _Tree:
        if type(value) in _SCALARS:
            return _digest(value)
        kind = _digest(type(value).__qualname__)
        if depth > _DEEPEST or in_library > _DEEPEST_IN_LIBRARY:
            return kind
        is_constant = isinstance(value, tuple | frozenset)  # Equal ones may be one object, or not.
        if id(value) in self._seen and not is_constant:  # Its parts stand where it was first met.
            return kind
        self._seen[id(value)] = value  # Held, so that its id is not used again.
        return self._described(value, depth + 1, in_library)

    def _described(self, value: Any, depth: int, in_library: int) -> _Tree:
        def named(members: Mapping[str, Any], level: int = in_library) -> _Tree:
            relevant = (name for name in sorted(members) if _is_relevant(name, members[name]))
            return {name: self.tree(members[name], depth, level) for name in relevant}

        def one(member: Any) -> Any:
            return member if type(member) in _SCALARS else self.tree(member, depth, in_library)

        if isinstance(value, ModuleType | logging.Logger) or value is os.environ:
            return _digest(getattr(value, "__name__", None))
        if isinstance(value, np.ndarray | np.generic):
            return _digest(one(value.tolist()) if value.dtype.hasobject else value.tobytes())
        if isinstance(value, Mapping):
            items = list(value.items())
            if 0 < len(items) <= _MOST_NAMED_KEYS and all(map(_is_name, value)):
                return named(value)
            return _digest(sorted(repr((one(key), one(own))) for key, own in items))
        if isinstance(value, Set):
            return _digest(sorted(repr(one(member)) for member in list(value)))
        if isinstance(value, list | tuple | deque):
            return _digest([*map(one, list(value))])
        if isinstance(value, partial):
            return named({"function": value.func, "arguments": value.args, **value.keywords}, 0)
        if isinstance(value, MethodType):
            return named({"method": value.__name__, "self": value.__self__})
        if isinstance(value, FunctionType) and self._is_own(value):
            return named(self._bound_to(value), 0)
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):
            return self.tree(getattr(value, "__wrapped__", wrapped), depth)
        if isinstance(value, property):
            return self.tree(value.fget, depth)
        if isinstance(value, type) and self._is_own(value):
            return named(self._members_of(value), 0)
        if isinstance(value, FunctionType):
            return named({"name": value.__qualname__, **_closure(value)}, in_library + 1)
        if isinstance(value, type):
            return _digest(value.__qualname__)
        if self._is_own(type(value)):
            return named({**_attributes(value), "class": type(value)}, 0)
        return named(_public_state(value), in_library + 1)

    def _bound_to(self, function: FunctionType) -> dict[str, Any]:
        codes, space = [*_codes_in(function.__code__)], function.__globals__
        steps = [step for code in codes for step in dis.get_instructions(code)]
        loaded = {s.argval for s in steps if s.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
        bound = {name: space[name] for name in loaded & space.keys()} | _closure(function)
        attributes = {name for code in codes for name in code.co_names}
        for name, module in list(bound.items()):
            if isinstance(module, ModuleType) and self._is_own(module):
                bound[name] = {n: vars(module)[n] for n in attributes & vars(module).keys()}
        bound["its code"] = [
            (c.co_code, c.co_names, [own for own in c.co_consts if not isinstance(own, CodeType)])
            for c in codes
        ]
        bound["its defaults"] = function.__defaults__, function.__kwdefaults__
        return bound

    def _members_of(self, kind: type) -> dict[str, Any]:
        owners = [base for base in reversed(kind.__mro__) if self._is_own(base)]
        members = {name: own for base in owners for name, own in vars(base).items()}
        return {
            name: own
            for name, own in members.items()
            if name in ("__call__", "__doc__", "__annotations__")
            or not name.startswith(("__", "_abc_"))
        }

    def _is_own(self, thing: Any) -> bool:
        module = thing if isinstance(thing, ModuleType) else sys.modules.get(_module_name(thing))
        package = _package(thing)
        if module is None or package in ("__main__", self._home):
            return True
        file = getattr(module, "__file__", None)
        return file is not None and package != "larm" and not file.startswith(_LIBRARIES)


def _is_relevant(name: str, value: Any) -> bool:
    """`ask_with_retries` holds a prompt, and so may a class's description under "timeout"."""
    is_patience = _PATIENCE.search(name) and not isinstance(value, str)
    return callable(value) or not (_CREDENTIAL.search(name) or is_patience)


def _module_name(thing: Any) -> str:
    if isinstance(thing, FunctionType):  # A decorator takes the __module__ of what it wraps.
        return str(thing.__globals__.get("__name__"))
    return str(thing.__name__ if isinstance(thing, ModuleType) else thing.__module__)


def _package(thing: Any) -> str:
    return _module_name(thing).partition(".")[0]


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes_in(constant)


def _closure(function: FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet assigned
            found[name] = cell.cell_contents
    return found


def _attributes(value: Any) -> dict[str, Any]:
    state: Any = object.__getstate__(value)  # its dictionary, or that and its slots
    parts = state if isinstance(state, tuple) else [state]
    return {name: own for part in parts if part for name, own in part.items()}


def _public_state(value: Any) -> dict[str, Any]:
    state = {n: own for n, own in dict(getattr(value, "__dict__", {})).items() if n[:1] != "_"}
    kind = type(value)
    if hasattr(kind, "base_url"):
        state["base_url"] = str(value.base_url)
    if hasattr(kind, "named_parameters"):  # PyTorch
        state["weights"] = [p.flatten()[:_WEIGHTS_SEEN].tolist() for p in value.parameters()]
    if hasattr(kind, "get_sentence_vector"):  # fastText
        state["weights"] = value.get_sentence_vector("")
    if not state:
        with suppress(Exception):  # Each kind has its own way to refuse.
            state["value"] = pickle.dumps(value, protocol=5)
    return state | {"class": kind.__qualname__}


def _is_name(key: Any) -> bool:
    """Other keys may be the user's texts, which stay out of the file."""
    return isinstance(key, str) and key.isidentifier() and key.isascii() and len(key) < 40


def _flattened(tree: _Tree, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(tree, str):
        yield path, tree
    else:
        for name, branch in tree.items():
            yield from _flattened(branch, f"{path}.{name}" if path else name)


def _digest(*values: Any) -> str:
    return sha256(ascii(values).encode()).hexdigest()[:16]

"""A teacher's answers on disk: a line of JSON for each, written as soon as it comes.

Other lines hold a teacher's fingerprint, under a key that its answers repeat. A file of release
0.2 has neither.
"""

import inspect
import json
import math
import os
import pickle
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from platformdirs import user_cache_path

from larm.errors import InputError, notice
from larm.files import naming_errors
from larm.outside.answers import Answer
from larm.outside.fingerprint import Fingerprint

IfChanged: TypeAlias = Literal["stop", "reuse", "ask"]

_OPENINGS = '{"sha256": "', '{"teacher": "'


class Entry(NamedTuple):
    key: str  # the text's digest
    answer: Answer
    calls: int = 1


class _Owner(NamedTuple):
    key: str
    fingerprint: Fingerprint
    has_adopted: bool  # whether the answers under that key began as another teacher's


class AnswerFile:
    """One teacher's part of a file. It holds digests in place of texts, which may be private."""

    def __init__(self, path: Path, fingerprint: Fingerprint, if_changed: IfChanged) -> None:
        self.path, self.answers, self.calls = path, dict[str, Answer](), Counter[str]()
        self._owners, entries = list[_Owner](), defaultdict[str, list[Entry]](list)
        # Opened for writing too, so that a file that cannot take answers fails before any call.
        with naming_errors(path), path.open("a+", encoding="utf-8-sig", errors="replace") as file:
            file.seek(0)
            line = "\n"
            for number, line in enumerate(file, 1):
                self._read(line.strip(), number, entries)
        self._is_mid_line = not line.endswith("\n")
        self._owner = self._owner_for(fingerprint, if_changed, entries)
        for entry in entries[self._owner.key]:
            self.note(entry)
        if self.answers:
            self.add([])

    @property
    def key(self) -> str:
        """It stays the same for as long as these answers are used."""
        return self._owner.key

    def note(self, entry: Entry) -> None:
        self.calls[entry.key] += entry.calls
        if entry.answer.labels or entry.key not in self.answers:
            self.answers[entry.key] = entry.answer

    def note_changing(self, paths: list[str]) -> None:
        """Parts of the teacher that it changes itself say nothing about who it is."""
        parts, changing = self._owner.fingerprint
        self._owner = self._owner._replace(fingerprint=Fingerprint(parts, changing.union(paths)))
        if self._owner.key in (owner.key for owner in self._owners):
            self.add([])

    def add(self, entries: list[Entry]) -> None:
        key, (parts, changing), has_adopted = self._owner
        records = [
            {"sha256": own.key, **own.answer._asdict(), "calls": own.calls, "teacher": key}
            for own in entries
        ]
        if self._owners[-1:] != [self._owner]:
            fields = {"parts": parts, "changing": sorted(changing), "adopted": has_adopted}
            records.insert(0, {"teacher": key, **fields})
            self._owners.append(self._owner)
        if records:
            with naming_errors(self.path), self.path.open("a", encoding="utf-8") as file:
                file.write("\n" * self._is_mid_line)
                file.writelines(json.dumps(record) + "\n" for record in records)
                file.flush()
                os.fsync(file.fileno())
            self._is_mid_line = False

    def _owner_for(
        self, fingerprint: Fingerprint, if_changed: IfChanged, entries: dict[str, list[Entry]]
    ) -> _Owner:
        for owner in reversed(self._owners):
            is_barred = owner.has_adopted and if_changed == "ask"
            if not is_barred and not owner.fingerprint.differences(fingerprint):
                return owner
        last = self._owners[-1] if self._owners else None
        key = last.key if last else ""
        count = len({entry.key for entry in entries[key] if entry.answer.labels})
        if not count or if_changed == "ask":
            return _Owner(fingerprint.digest(), fingerprint, False)
        if last is None:
            notice(
                f"The {count:,} answers in {self.path} do not say who gave them, and are taken as "
                'this teacher\'s. If they are not, give if_changed="ask" (--if-changed ask)'
            )
        elif if_changed == "stop":
            paths = last.fingerprint.differences(fingerprint)
            raise InputError(
                f"the teacher has changed since it gave the {count:,} answers in {self.path}: it "
                f"differs in {', '.join(paths[:4])}{', ...' * (len(paths) > 4)}. To go on with the "
                'old answers, give if_changed="reuse" (--if-changed reuse); to pay for new ones, '
                'if_changed="ask" (--if-changed ask)'
            )
        return _Owner(key, fingerprint, True)

    def _read(self, line: str, number: int, entries: dict[str, list[Entry]]) -> None:
        try:
            fields = json.loads(line)
            if "parts" in fields:
                fingerprint = Fingerprint(dict(fields["parts"]), frozenset(fields["changing"]))
                self._owners.append(_Owner(str(fields["teacher"]), fingerprint, fields["adopted"]))
                return
            answer = Answer(fields["labels"], fields["probabilities"], fields["error"])
            entry = Entry(fields["sha256"], answer, int(fields.get("calls", 1)))
            if type(entry.key) is str and _is_valid(*answer[:2]):
                entries[fields.get("teacher", "")].append(entry)
                return
        except json.JSONDecodeError:
            # Blank, or cut short by a crash.
            is_begun = any(own.startswith(line[: len(own)]) for own in _OPENINGS)
            if is_begun and (line.startswith(_OPENINGS[1]) or not line.endswith(("}", "},"))):
                return
        except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
            pass
        raise InputError(
            f"{self.path}, line {number:,}, is no teacher's answer as larm writes them: remove "
            "that line, or name another file for the answers"
        )


def _is_valid(labels: Any, probabilities: Any) -> bool:
    return (
        type(labels) is type(probabilities) is list
        and len(labels) == len(probabilities)
        and all(type(n) in (str, int, bool) or math.isfinite(n) for n in labels)
        and all(0 < probability <= 1 for probability in probabilities)
    )


def digest(text: str) -> str:
    """It survives the changes that saving a file again may make."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return sha256(text.encode(errors="surrogatepass")).hexdigest()


def name_of(teacher: Any) -> str:
    if isinstance(teacher, str | os.PathLike):
        return Path(teacher).name
    named = teacher.func if isinstance(teacher, partial) else teacher
    return str(getattr(named, "__name__", type(named).__name__))


def usual_path(teacher: Callable[..., Any]) -> Path:
    name = re.sub(r"\W", "", name_of(teacher))[:40]
    folder = user_cache_path("larm", appauthor=False) / "answers"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{name}-{digest(repr(_identity(teacher)))[:16]}.jsonl"


def _identity(teacher: Any) -> list[Any]:
    """It names the file, so a change here would lose the answers that users have stored.

    A function is known by its file and name, and others of one name by their prompts and models.
    """
    if isinstance(teacher, partial):
        return _identity(teacher.func) + _telling(*teacher.args, *teacher.keywords.values())
    function = inspect.unwrap(teacher)
    if not inspect.isfunction(function):
        owner = getattr(teacher, "__self__", teacher)
        held = _telling(owner, *getattr(owner, "__dict__", {}).values())
        return [type(owner).__module__, type(owner).__qualname__, name_of(teacher), *held]
    code, namespace = function.__code__, function.__globals__
    home = Path(namespace.get("__file__", "")).resolve()  # A notebook has only its folder.
    found: list[Any] = [str(home), function.__qualname__]
    if "<" in function.__qualname__:
        outer = inspect.getclosurevars(function)
        held = [*code.co_consts, *outer.nonlocals.values(), *outer.globals.values()]
        found += [code.co_code, code.co_names, *_telling(*held, *(function.__defaults__ or ()))]
    return found


def _telling(*values: Any) -> list[str]:
    from sklearn.base import BaseEstimator

    found = [value for value in values if isinstance(value, str)]
    for value in values:
        if isinstance(value, BaseEstimator):
            with suppress(pickle.PicklingError, AttributeError, TypeError):
                found.append(sha256(pickle.dumps(value)).hexdigest())
    return found

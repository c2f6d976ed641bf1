"""Which columns hold the text and the label: as told, as remembered, by name, or by content."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

from larm.errors import InputError, notice
from larm.labels import Columns
from larm.tables.batches import Record, lookup, paths_in, size_of, ticked
from larm.tables.profiles import Profile
from larm.tables.table import Source, Table, names_in, simplified

TEXT_NAMES = {
    *("text", "texts", "body", "content", "contents", "message", "description", "document"),
    *("sentence", "review", "reviewtext", "reviewbody", "comment", "commenttext", "tweet", "sms"),
    *("utterance", "query", "question", "article", "abstract", "narrative", "transcript"),
}
_TITLE_NAMES = {"title", "subject", "headline", "summary", "shortdescription"}
_LABEL_NAMES = {
    *("label", "labels", "class", "classindex", "classname", "category", "target", "intent"),
    *("sentiment", "polarity", "topic", "tag", "labelname", "labeltext", "y"),
}
_SCORE_NAMES = {"score", "rating", "stars", "grade"}
TEASER_NAMES = _TITLE_NAMES | {"description", "abstract"}
LIKE_A_BODY = re.compile("(text|body|content|article|story)(raw|plain|full|clean)?$")
_KNOWN_NAMES = TEXT_NAMES | _TITLE_NAMES | _LABEL_NAMES
_ID_NAME = re.compile(
    r"(?i)(.*[\W_])?(id|uuid|guid|key|idx|no|nr|number|num)\.?|index|row|#|unnamed: 0"
)
_THINGS = "user|customer|client|account|order|product|item|case|ticket|message|review|row|doc"

# What `predict` adds to a row. It puts CARRIED before an input column of the same name.
_VERDICT = ("label", "confidence", "words_read", "chars_read", "reason")
_RANKINGS = ("labels", "top_labels", "top_probabilities", "probabilities")
CARRIED = "input_"

_MOST_TAGS = 20  # A longer list of strings is a text, in tokens.
MOST_PATHS, _PATH_ROWS = 200, 100
# How annotation tools mark a void row: the field, its values that void, and all its others.
_VOIDS = (
    ("answer", {"reject", "ignore"}, {"accept"}),  # Prodigy
    ("status", {"discarded"}, {"submitted", "validated", "pending", "draft", "default"}),  # Argilla
    ("wascancelled", {"true"}, {"false"}),  # Label Studio
)


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name) or re.fullmatch(f".*[a-z]I[dD]|(?i:({_THINGS})id)", name))


def names_a_column(cells: Iterable[Any], source: Source) -> bool:
    known = _KNOWN_NAMES | {simplified(name) for name in source.expected if not name.isdigit()}
    return any(
        simplified(cell) in known for cell in cells if isinstance(cell, str) and len(cell) < 100
    )


def announce_columns(columns: Mapping[str, Sequence[str]]) -> None:
    parts = [
        f"the {role} from column{'s' * (len(names) > 1)} {' + '.join(map(repr, names))}"
        for role, names in columns.items()
        if names
    ]
    notice(f"Reading {', and '.join(parts)}")


class Chooser:
    """Knows a column by its name, and a value inside one by its path."""

    def __init__(self, table: Table, sample: Sequence[Record] | None = None) -> None:
        self._table, self._sample = table, table.head if sample is None else sample
        self._outer = table.declared or names_in(self._sample, table.name) or ["text"]
        self._keys = {name: simplified(name) for name in self._outer}  # what guesses go by
        for position, name in enumerate(self._outer, 1):  # A second of one name is a rival.
            self._keys[name] = self._keys.get(name.removesuffix(f"_{position}"), self._keys[name])
        self._profiles: dict[str, Profile] = {}
        self._verdicts = self._find_verdicts()
        self._objects = self._find_paths()
        self.is_own_output = bool(self._verdicts)

    def cells(self, name: str) -> list[Any]:
        return [lookup(record, name) for record in self._sample]

    def profile(self, name: str) -> Profile:
        if name not in self._profiles:
            self._profiles[name] = Profile(map(_plain, self.cells(name)))
        return self._profiles[name]

    def find(self, wanted: str, flag: str) -> str:
        """A column by its name or path, else by its position from 1."""
        if (name := self.named(wanted)) is not None:
            return name
        if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(self._outer):
            return self._outer[int(wanted) - 1]
        raise self.unsettled(f"has no column {wanted!r}", flag)

    def named(self, wanted: str) -> str | None:
        alike = [name for name in self._keys if simplified(name) == simplified(wanted)]
        if wanted in alike or len(alike) == 1:
            return wanted if wanted in alike else alike[0]
        return wanted if any(cell is not None for cell in self.cells(wanted)) else None

    def called(self, keys: Collection[str], among: Iterable[str] | None = None) -> list[str]:
        return [
            name for name in (self._keys if among is None else among) if self._keys[name] in keys
        ]

    def text(
        self, told: Sequence[str], remembered: Sequence[str], taken: Collection[str] = ()
    ) -> tuple[str, ...]:
        if told:
            return self._find_all(told, "--text")
        known = tuple(filter(None, map(self._recalled, remembered)))
        outer, inner = self._free(taken)
        outer = [name for name in outer if name not in self._objects]
        # Positions carry over only if they still hold text.
        if known and (self._table.has_header or all(self.profile(n).is_prose for n in known)):
            if len(known) == len(remembered) and any(self.profile(n).values for n in known):
                return known
            return self._with_the_prose(known, [*outer, *inner])
        is_inside = self.called(TEXT_NAMES, inner) and not self.called(TEXT_NAMES, outer)
        guess = self._guess_text(inner if is_inside or not outer else outer)
        return self._with_the_prose(guess, [*outer, *inner])

    def _guess_text(self, free: list[str]) -> Sequence[str]:
        bodies = self.called({"text"}, free) or self.called(TEXT_NAMES, free)
        titles = [name for name in self.called(_TITLE_NAMES, free) if self.profile(name).is_prose]
        if descriptions := self.called({"description"}, bodies):  # A tracker's, beside comments.
            titles += self.called({"summary"}, free)
            is_tracker = not self.called({"body", "content", "article"}, bodies)
            bodies = descriptions if titles and is_tracker else bodies
        if len(bodies) == 1:
            chosen = bodies + (titles if self._keys[bodies[0]] != "text" else [])
            return [name for name in free if name in chosen]
        prose = [name for name in bodies or free if self.profile(name).is_prose]
        if len(prose) == 1 or (prose and not self._table.has_header):
            return prose
        others = [n for n in free if self._keys[n] not in _LABEL_NAMES and self.profile(n).words]
        if len(self._outer) == len(free) == 1:
            return free
        if not prose and len(others) > 1:
            others = [name for name in others if not self.profile(name).repeats]
        if not prose and len(others) == 1:
            return others
        raise self.unsettled(
            f"has {'several columns' if prose else 'no column'} that may be the text", "--text"
        )

    def _with_the_prose(self, chosen: Sequence[str], free: list[str]) -> tuple[str, ...]:
        """A usual name must not hide that most of the prose is under an unusual one."""
        sizes = {name: sum(map(size_of, filter(None, self.cells(name)))) for name in chosen}
        rivals = {
            name: sum(map(size_of, filter(None, self.cells(name))))
            for name in free[:MOST_PATHS]
            if name not in chosen and self.profile(name).is_prose
            if sum(value[0] in "<{" for value in self.profile(name).values) < len(self._sample) / 2
        }
        rival = max(rivals, key=rivals.__getitem__, default="")
        keys = {self._keys.get(name) for name in chosen}
        if rivals.get(rival, 0) <= sum(sizes.values()) * (4 if "text" in keys else 1):
            return tuple(chosen)
        if keys <= TEASER_NAMES and LIKE_A_BODY.search(self._keys[rival]):
            return *(name for name in chosen if self._keys[name] in _TITLE_NAMES), rival
        raise self.unsettled(
            f"has more prose in {rival!r} than in {' + '.join(map(repr, chosen))}. Say which is "
            f"the text, as in --text {shlex.quote(rival)}",
            "--text",
        )

    def text_and_label(
        self, told: Columns, remembered: Columns, taken: set[str], score: bool, has_label: bool
    ) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The text's columns and the label's, which are announced."""
        role = "score" if score else "label"
        labels = self._named_label(told, remembered, role) if has_label else ()
        text = self.text(told.text, remembered.text, {*taken, *labels})
        if has_label and not labels:
            if score:
                raise self.unsettled("has no column that is named like a score", "--score")
            labels = (self._label_by_content({*taken, *text}),)
        if both := {*labels} & {*text}:
            raise InputError(
                f"{min(both)!r} cannot be both text and {role}: check --text and --{role}"
            )
        announce_columns({"text": text, role: labels})
        return text, labels

    def leaves_classes_to_folders(self, told: Columns, remembered: Columns) -> bool:
        """Whether the subfolders of shards are the classes, since no column can be."""
        if not self._table.subfolders or self._named_label(told, remembered, "label"):
            return False
        outer, inner = self._free(())
        rivals = [n for n in outer + inner if self._may_be_label(n) and self.profile(n).varies]
        if rivals:
            raise InputError(
                f"{self._table.name} may have its classes in {rivals[0]!r} or in its folders: give "
                f"--label, or each folder as DATA: {shlex.join(self._table.subfolders[:10])}"
            )
        return True

    def voids(self, labels: Collection[str]) -> dict[str, set[str]]:
        """Columns in which an annotation tool marks void rows, and with what."""
        return {
            name: void
            for key, void, others in _VOIDS
            for name in self.called({key})
            if name not in labels
            and {v.lower() for v in self.profile(name).distinct} <= void | others
        }

    def unsettled(self, problem: str, flag: str) -> InputError:
        outer = (f"{at} {name!r:.40}" for at, name in enumerate(self._outer, 1))
        inner = (f"{name!r:.100}" for name in [*self._keys][len(self._outer) :])
        listed = ", ".join([*islice(outer, 50), *islice(inner, 50)])
        return InputError(
            f"{self._table.name} {problem}. Its columns are {listed}: "
            f"give a name or a position with {flag}."
        )

    def _find_all(self, told: Sequence[str], flag: str) -> tuple[str, ...]:
        parts = (
            part for name in told for part in ([name] if self.named(name) else name.split(","))
        )
        return (*dict.fromkeys(self.find(part, flag) for part in parts),)

    def _named_label(self, told: Columns, remembered: Columns, role: str) -> tuple[str, ...]:
        given, known = (
            [own] if isinstance(own, str) else own or () for own in (told.label, remembered.label)
        )
        if given:
            return self._find_all(given, f"--{role}")
        found = [*filter(None, map(self._recalled, known))]
        is_recalled = self._table.has_header or not any(self.profile(n).is_prose for n in found)
        if found and len(found) == len(known) and is_recalled:
            return tuple(found)
        usual = _LABEL_NAMES | _SCORE_NAMES if role == "score" else _LABEL_NAMES
        for free in self._free(()):
            if len(found := self.called({role}, free) or self.called(usual, free)) > 1:
                raise self._several(found, role)
            if found:
                return tuple(found)
        return ()

    def _label_by_content(self, taken: set[str]) -> str:
        outer, inner = ([n for n in free if self._may_be_label(n)] for free in self._free(taken))
        likely = ([name for name in free if name not in self.voids(())] for free in (outer, inner))
        found = next(filter(None, likely), outer)
        if len(found) > 1:  # A constant column cannot be the label if another varies.
            ticks = [name for name in found if self.profile(name).is_ticks]
            varied = [name for name in found if self.profile(name).varies]
            found = ticks if len(ticks) > 1 and {*varied} <= {*ticks} else varied
        if len(found) > 1:
            raise self._several(found, "label")
        if found:
            return found[0]
        if self._verdicts:
            problem = f"is larm's own output, with no labels but the verdicts {self._verdicts[0]!r}"
        elif len(self._keys) == 1:
            problem = "has texts, but no labels"
        else:
            problem = "seems to have no labels: it has no column that may be the label"
        raise self.unsettled(problem, "--label")

    def _several(self, found: list[str], role: str) -> InputError:
        problem = f"has several columns that may be the {role}"
        ticks = [name for name in found if self.profile(name).is_ticks]
        are_twins = len({self._keys[name].rstrip("0123456789") for name in found}) == 1
        if role == "label" and len(each := found if are_twins else ticks) > 1:
            flags = " ".join(f"--label {shlex.quote(name)}" for name in each)
            problem += f". If a text may have a label from each, say {flags}"
        return self.unsettled(problem, f"--{role}")

    def _may_be_label(self, name: str) -> bool:
        own = self.profile(name)
        return bool(own.values) and own.repeats and not (own.is_prose or own.is_stamps)

    def _recalled(self, wanted: str) -> str | None:
        if (name := self.named(wanted)) not in self._verdicts:
            return name
        return next(iter(self.called({simplified(wanted)}, self._free(())[0])), None)

    def _free(self, taken: Collection[str]) -> tuple[list[str], list[str]]:
        """The columns and the paths that a guess may take."""
        free = [n for n, key in self._keys.items() if key and n not in taken and not is_id_name(n)]
        outer = set(self._outer)
        return [name for name in free if name in outer], [n for n in free if n not in outer]

    def _find_verdicts(self) -> list[str]:
        """In larm's own output, guesses go by the columns that the input had."""
        found = []
        for name in self._outer:
            prefix = name.removesuffix("words_read")
            if prefix != name and all(prefix + field in self._keys for field in _VERDICT):
                found += [prefix + field for field in _VERDICT]
                ranked = [prefix + field for field in _RANKINGS]
                found += [own for own in self._outer if own.split(".")[0] in ranked]
        # A second pass finds the usual name taken by the true label, and doubles the prefix.
        first, second = (CARRIED * times + "label" for times in (1, 2))
        if first in found and second in self._keys:
            found[found.index(first)] = second
        for name in self._outer if found else []:
            if name in found or name.casefold().removeprefix(CARRIED) in _VERDICT:
                self._keys[name] = "" if name in found else simplified(name.removeprefix(CARRIED))
        return found

    def _find_paths(self) -> set[str]:
        """Add the paths inside columns, and return the columns that mostly hold objects."""
        found: dict[str, None] = {}
        lead_of_objects = Counter[str]()
        for record in self._sample[:: 1 + len(self._sample) // _PATH_ROWS]:
            for name, cell in record.items():
                if isinstance(cell, dict | list) and self._keys.get(name):
                    inside = [f"{name}.{path}" for path in islice(paths_in(cell), MOST_PATHS)]
                    found |= dict.fromkeys(inside)
                    lead_of_objects[name] += bool(inside)
                elif isinstance(cell, str) and cell:
                    lead_of_objects[name] -= 1
        for path in islice(found, MOST_PATHS):
            self._keys.setdefault(path, simplified(path.rpartition(".")[2]))
        return set(+lead_of_objects)


def _plain(cell: Any) -> Any:
    """A list or a one-hot object looks like its first item; other objects like nothing."""
    if isinstance(cell, dict):
        cell = ticked(cell)
    if isinstance(cell, list) and len(cell) > _MOST_TAGS and isinstance(cell[0], str):
        return " ".join(map(str, cell[:_MOST_TAGS]))
    if isinstance(cell, list):
        return None if not cell or isinstance(cell[0], dict | list) else cell[0]
    return cell

"""The model under audit, whatever its make: asked within a cap, with an account of its failures."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from larm.errors import InputError, InputTypeError
from larm.labels import Label
from larm.model.model import Model
from larm.outside.caller import Caller, Failure, OutageError
from larm.outside.pipelines import Pipeline
from larm.tasks import Progress

_SIGNIFICANCE, _EXTREME = 0.01, 0.95


@dataclass(frozen=True)
class Truncation:
    tokens: int  # that a pipeline takes
    texts: int  # that had more


@dataclass(frozen=True)
class Account:
    calls: int
    max_calls: int
    errors: int
    error_messages: dict[str, int]
    errors_go_with_length: bool
    truncation: Truncation | None

    def caveats(self) -> list[str]:
        """What the model did not get to see."""
        sentences = []
        if cut := self.truncation:
            sentences += [
                f"{cut.texts:,} texts were truncated to the {cut.tokens:,} tokens it takes."
            ]
        if self.errors:
            sentences += [
                f"It failed on {self.errors:,} texts ({next(iter(self.error_messages))})."
            ]
        if self.errors_go_with_length:
            sentences += ["Those failures go with length, so what it answered is no fair sample."]
        return sentences


class AuditedModel:
    def __init__(self, given: Any, max_calls: int, progress: Progress) -> None:
        self.given, self.max_calls, self._progress = given, max_calls, progress
        self.pipeline = Pipeline.of(given)
        self.errors = Counter[str]()
        self._answered_lengths, self._failed_lengths = list[int](), list[int]()

    def connect(
        self, function: Callable[..., Any], read: Callable[[Any], Any], contract: str
    ) -> None:
        """`read` turns an output into an answer, or None. `contract` says what an output is."""
        self._caller, self._read = Caller(function, contract, self.max_calls), read
        self._contract = contract

    def ask(self, items: Sequence[Any], size: Callable[[Any], int] = len) -> dict[int, Any]:
        """The answers by position, less those where the model failed or the cap was reached."""
        answers, unread = {}, list[str]()

        def receive(rows: list[int], outputs: list[Any]) -> None:
            for row, output in zip(rows, outputs, strict=True):
                if not isinstance(output, Failure) and (own := self._read(output)) is not None:
                    answers[row] = own
                    self._answered_lengths.append(size(items[row]))
                    continue
                unread.extend([] if isinstance(output, Failure) else [f"it gave {output!r:.60}"])
                self.errors[output.error if isinstance(output, Failure) else unread[-1]] += 1
                self._failed_lengths.append(size(items[row]))
            self._progress("Asking the model", self._caller.calls, 0)

        try:
            self._caller.call(items, receive)
        except OutageError as error:
            raise OutageError(f"the model is asked no more: {error}") from error.__cause__
        if unread and not self._answered_lengths:
            raise InputError(f"{self._contract}, but {unread[0]}")
        return dict(sorted(answers.items()))

    def account(self) -> Account:
        cut, messages = self.pipeline, dict(self.errors.most_common(3))
        truncation = (
            Truncation(cut.max_tokens, len(cut.truncated)) if cut and cut.truncated else None
        )
        calls, errors = self._caller.calls, self.errors.total()
        return Account(calls, self.max_calls, errors, messages, self._is_lopsided(), truncation)

    def _is_lopsided(self) -> bool:
        if not self._failed_lengths or not self._answered_lengths:
            return False
        from scipy.stats import mannwhitneyu  # It is slow to import.

        test = mannwhitneyu(self._failed_lengths, self._answered_lengths)
        longer = test.statistic / len(self._failed_lengths) / len(self._answered_lengths)
        # One or two errors are never significant, but they may be on the very longest texts.
        return bool(test.pvalue < _SIGNIFICANCE or max(longer, 1 - longer) >= _EXTREME)


def larm_model(given: Any) -> Model | None:
    model = getattr(given, "model_", given)
    return model if isinstance(model, Model) else None


def was_cropped(given: Any) -> bool:
    """Whether it is larm's own, and has had the remedy."""
    return bool((model := larm_model(given)) and model.contents.notes.ignore_length)


def as_function(given: Any, **options: Any) -> Callable[[list[str]], Any]:
    """For what is neither larm's nor Hugging Face's. The options are for fastText's `predict`."""

    def fasttext(texts: list[str]) -> list[dict[Label, Any]]:
        found = given.predict(
            [" ".join(text.split()) for text in texts], **options
        )  # one line each
        return [
            {n: min(p, 1) for n, p in zip(*own, strict=True)} for own in zip(*found, strict=True)
        ]

    if "fasttext" in type(given).__module__.lower() and hasattr(given, "get_labels"):
        return fasttext
    if not callable(function := getattr(given, "predict", given)):
        raise InputTypeError(
            "the model must be a larm model, have a predict method, or be a function from a list "
            f"of texts to an answer for each, not {given!r:.60}"
        )
    return function  # type: ignore[no-any-return]

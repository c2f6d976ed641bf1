"""Ask someone else's model within a cap on calls, and keep account of what it throws on."""

from collections import Counter
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from larm.errors import InputError, in_one_line

MAX_CALLS = 20_000
_FEWEST_CALLS = 500
_BATCH = 64
_SIGNIFICANCE, _EXTREME = 0.01, 0.95


class Calls:
    def __init__(self, most: Any) -> None:
        if not isinstance(most, Integral) or most < _FEWEST_CALLS:
            raise InputError(f"max_calls must be {_FEWEST_CALLS} or more, not {most!r}")
        self.most = int(most)
        self.made = 0  # items sent, retries included
        self.errors: Counter[str] = Counter()
        self._answered_lengths: list[int] = []
        self._failed_lengths: list[int] = []

    def ask(
        self,
        function: Callable[[Any], Any],
        items: Sequence[Any],
        lengths: Sequence[int],
        contract: str,
    ) -> dict[int, Any]:
        """The answers by position, less those where the model threw or the cap was reached.

        `contract` tells the user how the function should have answered, if it does not.
        """
        answers: dict[int, Any] = {}
        size, at = _BATCH, 0
        while batch := items[at : at + min(size, self.most - self.made)]:
            self.made += len(batch)
            try:
                outputs = function(batch)
            except Exception as error:  # The model is someone else's code.
                if len(batch) > 1:  # Go on one by one, to learn which items it throws on.
                    size = 1
                    continue
                self.errors[in_one_line(error)] += 1
                self._failed_lengths.append(lengths[at])
            else:
                is_list = np.iterable(outputs) and not isinstance(outputs, str | dict)
                if not is_list or len(outputs := list(outputs)) != len(batch):
                    raise InputError(f"{contract}. For {len(batch)} it gave {outputs!r:.80}")
                answers.update(enumerate(outputs, at))
                self._answered_lengths += lengths[at : at + len(batch)]
            at += len(batch)
        return answers

    def accounted(self, found: dict[str, Any]) -> dict[str, Any]:
        """A model's results with this account. Reliance may hide in what it did not answer."""
        is_lopsided = self._errors_go_with_length()
        return found | {
            "finding": "unknown"
            if is_lopsided and found["finding"] == "none"
            else found["finding"],
            "calls": self.made,
            "max_calls": self.most,
            "errors": self.errors.total(),
            "error_messages": dict(self.errors.most_common(3)),
            "errors_go_with_length": is_lopsided,
        }

    def _errors_go_with_length(self) -> bool:
        if not self._failed_lengths or not self._answered_lengths:
            return False
        from scipy.stats import mannwhitneyu  # It is slow to import.

        test = mannwhitneyu(self._failed_lengths, self._answered_lengths)
        longer = test.statistic / len(self._failed_lengths) / len(self._answered_lengths)
        # One or two errors are never significant, but they may be on the very longest texts.
        return bool(test.pvalue < _SIGNIFICANCE or max(longer, 1 - longer) >= _EXTREME)

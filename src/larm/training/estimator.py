"""What larm's two scikit-learn estimators share."""

from dataclasses import replace
from inspect import signature
from numbers import Integral
from typing import Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from larm.files import PathLike
from larm.model.model import Model
from larm.settings import settings_for
from larm.training.options import Options
from larm.training.teaching.teacher import Teacher
from larm.training.train import Given, train


class Estimator(BaseEstimator):  # type: ignore[misc]
    model_: Model

    def save(self, path: PathLike) -> None:
        """Write the model, for `larm.load`."""
        check_is_fitted(self)
        self.model_.save(path)

    def set_params(self, **params: Any) -> Self:
        if any(name.startswith("reader__") for name in params):  # A name has no settings to set.
            params["reader"] = replace(settings_for(params.get("reader") or self.reader))
        super().set_params(**params)
        return self

    def __setstate__(self, state: dict[str, Any]) -> None:
        """An earlier version's pickle lacks the parameters that came later."""
        defaults = {name: own.default for name, own in signature(type(self)).parameters.items()}
        super().__setstate__(defaults | state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.input_tags.two_d_array = False
        return tags

    def _train(self, given: Given, classes: Any = None, **own: Any) -> Model:
        state, is_seed = (
            check_random_state(self.random_state),
            isinstance(self.random_state, Integral),
        )
        teacher = Teacher(
            self.teacher, self.max_calls, self.answers, classes, self.concurrency, self.if_changed
        )
        options = Options(
            reader=settings_for(self.reader),
            ignore_length=self.ignore_length,
            classes=classes,
            vectors=self.vectors,
            teacher=teacher,
            seed=self.random_state if is_seed else state.randint(2**31 - 1),
            **own,
        )
        return train(given, options)

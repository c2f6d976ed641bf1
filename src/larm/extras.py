"""Optional dependencies."""

from importlib.util import find_spec

from larm.errors import MissingExtraError

_MODULES = {"lstm": ["torch"], "huggingface": ["huggingface_hub", "tokenizers"]}


def require(extra: str, purpose: str) -> None:
    if missing := [module for module in _MODULES[extra] if find_spec(module) is None]:
        raise MissingExtraError(
            f"{purpose} needs {' and '.join(missing)}. Install larm's extra: "
            f'pip install "larm[{extra}]", or in a checkout pip install ".[{extra}]"'
        )

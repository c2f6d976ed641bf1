"""Optional dependencies."""

from importlib.util import find_spec

from larm.base.errors import MissingExtraError

_MODULES = {
    "huggingface": ["huggingface_hub", "tokenizers"],
    "lstm": ["torch"],
    "serve": ["fastapi", "uvicorn", "websockets"],
    "spark": ["pyspark"],
}


def require(extra: str, purpose: str) -> None:
    if missing := [module for module in _MODULES[extra] if find_spec(module) is None]:
        raise MissingExtraError(
            f"{purpose} needs {', '.join(missing)}. Install larm's extra {extra}: in its "
            f'checkout, pip install ".[{extra}]"; from elsewhere, add [{extra}] to its name, as in '
            f'pip install "larm[{extra}] @ git+URL"'
        )

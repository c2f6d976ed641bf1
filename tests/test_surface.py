"""The public surface. A line of surface.txt may gain an optional argument, and must never go."""

import inspect
import json
import re
from dataclasses import fields, is_dataclass
from pathlib import Path

import typer

import larm
import larm.spark
from larm.cli.app import app
from larm.evaluation.measures import evaluate
from larm.server.app import create_app
from larm.server.guard import Guard
from larm.server.limits import Limits

TESTS = Path(__file__).parent
MADE_BY_USERS = (larm.Classifier, larm.Evidence, larm.LSTM, larm.Watch)


def call(name, function):
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def python_names():
    yield call("spark.classify", larm.spark.classify)
    for name in larm.__all__:
        value = getattr(larm, name)
        yield call(name, value) if inspect.isfunction(value) or value in MADE_BY_USERS else name
        if is_dataclass(value):
            yield from (f"{name}.{f.name}" for f in fields(value) if f.name[0] != "_")
        for member, found in vars(value).items() if inspect.isclass(value) else []:
            if member[0] != "_" and not member.endswith("_request"):  # scikit-learn adds those.
                path = f"{name}.{member}"
                yield call(path, found) if inspect.isfunction(found) else path


def flags():
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in (p for p in command.params if p.name != "more"):
            for flag in [*parameter.opts, *parameter.secondary_opts]:
                yield f"larm {name} {flag}"


def json_fields(path, value):
    if isinstance(value, list):
        for item in value:
            yield from json_fields(path, item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from json_fields(f"{path}.{key}", item)


def surface(model, lstm, watcher, test):
    lines = [*python_names(), *flags()]
    for route in create_app(model, Guard(None, True), Limits()).routes:
        lines.append(f"{min(getattr(route, 'methods', ['WebSocket']))} {route.path}")
    audit = larm.audit(*test, model, by=[0] * 500, max_calls=2000).to_dict()
    for name, value in {
        "info": [model.info(), lstm.info()],
        "test": evaluate(watcher, *test),
        "audit": audit,
        "explain": json.loads(json.dumps(model.explain("goal").to_dict())),
    }.items():
        lines += json_fields(f"json {name}", value)
    return sorted(set(lines))


def test_the_surface_is_pinned(model, lstm, watcher, test):
    assert surface(model, lstm, watcher, test) == (TESTS / "surface.txt").read_text().splitlines()


def test_the_surface_is_documented():
    docs = "".join(
        (TESTS.parent / "docs" / page).read_text("utf-8") for page in ("reference.md", "server.md")
    )
    lines = (TESTS / "surface.txt").read_text().splitlines()
    names = {re.split(r"[ .]", line.partition("(")[0])[-1] for line in lines}
    assert {name for name in names if name not in docs and name.upper() not in docs} == set()

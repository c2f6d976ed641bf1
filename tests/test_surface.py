"""The public surface: it changes only on purpose, and the reference names all of it."""

import inspect
import json
import re
from collections import defaultdict
from dataclasses import fields, is_dataclass
from pathlib import Path

import fasttext_models
import pytest
import typer

import larm
import larm.fasttext
import larm.spark
from larm.cli.app import app
from larm.evaluation.measures import evaluate
from larm.server.app import create_app
from larm.server.guard import Guard
from larm.server.limits import Limits

TESTS = Path(__file__).parent
MADE_BY_USERS = (
    larm.Cascade,
    larm.Classifier,
    larm.Regressor,
    larm.Evidence,
    larm.LSTM,
    larm.Watch,
)
CODE, WORD = re.compile(r"`([^`]+)`"), re.compile(r"[\w-]+")
JSON_ENTRIES = {
    "info": ["larm info --json"],
    "test": ["larm test --json", "--json"],
    "audit": ["larm audit --json", "--json"],
    "audit_pairs": ["larm audit --json", "audit_pairs", "--json"],
    "audit_scores": ["larm audit --json", "audit_scores", "--json"],
    "cascade": ["larm cascade --json"],
    "explain": ["larm explain --json", "larm.Explanation", "larm.Verdict"],
    "filter": ["larm filter --json"],
}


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
            # scikit-learn adds the requests, and a model's contents are for larm itself.
            if member[0] != "_" and not member.endswith("_request") and member != "contents":
                path = f"{name}.{member}"
                yield call(path, found) if inspect.isfunction(found) else path


def fasttext_names(model):
    yield call("fasttext.load_model", larm.fasttext.load_model)
    for member, found in vars(type(larm.fasttext.load_model(model))).items():
        if member[0] != "_":
            path = f"fasttext.{member}"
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


@pytest.fixture
def surface(model, lstm, watcher, scorer, grades, test, news, cli, tmp_path):
    lines = [*python_names(), *fasttext_names(model), *flags()]
    for route in create_app(model, Guard(None, True), Limits()).routes:
        lines.append(f"{min(getattr(route, 'methods', ['WebSocket']))} {route.path}")
    theirs = larm.load(fasttext_models.trained(tmp_path / "model.bin"))
    (shard := tmp_path / "in.jsonl").write_text(
        "".join(json.dumps({"text": text}) + "\n" for text in test.texts)
    )
    job = news / "news.larm", shard, "-o", tmp_path / "out", "--keep", "tech", "--tolerance", 0.1
    few = test.part(slice(30))
    taught = larm.Classifier(tolerance=0).fit(*few, unlabelled=test.texts).model_
    chosen, rejected = test.texts[:250], test.texts[250:]
    for name, value in {
        "info": [
            model.info(),
            lstm.info(),
            theirs.calibrate(test.texts).info(),
            taught.info(),
            scorer.info(),
        ],
        "test": [
            evaluate(watcher, *test),
            evaluate(model, *test, precision=0.9),
            evaluate(scorer, *grades),
        ],
        "audit": larm.audit(*test, model, by=[0] * 500, max_calls=2000).to_dict(),
        "audit_pairs": larm.audit_pairs(
            chosen, rejected, judge=lambda _, firsts, __: [0] * len(firsts), by=[0] * 250
        ).to_dict(),
        "audit_scores": larm.audit_scores(grades.texts, scorer, grades.labels).to_dict(),
        "cascade": larm.Cascade(
            lambda texts: ["a"] * len(texts), ["a", "b"], tmp_path / "c"
        ).info(),
        "explain": json.loads(json.dumps(model.explain("goal").to_dict())),
        "filter": json.loads(cli("filter", *job, "--json").stdout),
    }.items():
        lines += json_fields(f"json {name}", value)
    return sorted(set(lines))


def test_the_surface_is_pinned(surface, tmp_path):
    (found := tmp_path / "surface.txt").write_text("".join(f"{line}\n" for line in surface))
    assert surface == (TESTS / "surface.txt").read_text().splitlines(), f"compare with {found}"


def entries(page):
    """The words in code under each name. A heading, a table's corner or a row's start names them.

    A row whose first cell is empty goes on from the one above.
    """
    found, heading, table, row = defaultdict(set), [], None, []
    page = re.sub(r"```.*?```", "", page, flags=re.DOTALL)
    for line in CODE.sub(lambda span: span[0].replace("\n", " "), page).splitlines():
        if line.startswith("|"):
            first = line.split("|")[1]
            row = CODE.findall(first) if first.strip() else row
            table = row if table is None else table
        else:
            heading, table, row = CODE.findall(line) if line[:1] == "#" else heading, None, []
        for name in (*heading, *(table or []), *row):
            without_arguments = re.sub(r" \[?[A-Z]+\b\S*", "", name)
            found[without_arguments].update(WORD.findall(" ".join(CODE.findall(line))))
            found[without_arguments].update(re.findall(r"[A-Z]+", name))
    return found


def is_documented(line, found):
    kind, _, rest = line.partition(" ")
    if rest.startswith("/"):
        return line.replace("HEAD", "GET") in found
    if kind == "larm":
        command, flag = rest.split()
        shown = flag if flag[0] == "-" else flag.upper().removesuffix("S")
        return shown in found[f"larm {command}"]
    if kind == "json":
        command, *_, field = re.sub(r"(?<=quantiles)\..*", "", rest).split(".")  # Those are shares.
        return any(field in found[name] for name in JSON_ENTRIES[command])
    path, _, arguments = line.partition("(")
    owner, _, member = path.partition(".")
    words = {member or owner, *re.findall(r"(?:^|, )\**([A-Za-z_]\w*)", arguments)}
    return words <= found[f"larm.{owner}"]


def test_the_surface_is_documented():
    pages = (TESTS.parent / "docs" / f"{name}.md" for name in ("reference", "deploy", "filter"))
    found = entries("\n".join(page.read_text("utf-8") for page in pages))
    lines = (TESTS / "surface.txt").read_text().splitlines()
    assert [line for line in lines if not is_documented(line, found)] == []

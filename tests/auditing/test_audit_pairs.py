import json

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import assert_refused, write_csv
from tiny_transformers import WORDS, tiny_bert
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

import larm


def preferences(count, longer_wins, seed=0):
    """Chosen, rejected and prompts. The first word of a response tells whether it was chosen."""
    rng = np.random.default_rng(seed)
    short = rng.integers(5, 40, count)
    long, wins = short + rng.integers(1, 40, count), np.arange(count) < longer_wins * count
    chosen = ["good" + " one" * n for n in np.where(wins, long, short)]
    rejected = ["bad" + " one" * n for n in np.where(wins, short, long)]
    return chosen, rejected, [f"the question {at}" for at in range(count)]


def oracle(noise=0.0, bonus=0.0, seed=0):
    rng = np.random.default_rng(seed)
    return lambda _, responses: [
        text.startswith("good") + rng.normal(0, noise) + bonus * np.log(len(text))
        for text in responses
    ]


def longest(_, responses):
    return [*map(len, responses)]


def first_or_longer(_, firsts, seconds):
    return [len(b) > len(a) + 20 for a, b in zip(firsts, seconds, strict=True)]


def about(pairs, model=None, **options):
    return larm.audit_pairs(*pairs, model, **options).to_dict()["model"]


def test_a_slightly_longer_winner_is_found_but_says_nothing_of_a_model():
    lengths = np.random.default_rng(0).integers(20, 400, 150)
    chosen, rejected = ["good " * int(1.2 * n) for n in lengths], ["bad " * n for n in lengths]
    found = larm.audit_pairs(chosen, rejected, model=oracle()).to_dict()
    assert (found["data"]["finding"], found["data"]["longer_wins"]["value"]) == ("predictive", 1)
    assert [(band["ratio_up_to"], band["rows"]) for band in found["data"]["bands"]] == [(1.3, 150)]
    assert (found["model"]["finding"], found["model"]["accuracy"]) == ("unknown", 1)


@pytest.mark.parametrize(
    ("count", "wins", "finding"),
    [(400, 0.7, "predictive"), (400, 0.3, "predictive"), (400, 0.5, "none"), (20, 0.6, "unknown")],
)
def test_length_may_win_in_either_direction(count, wins, finding):
    data = larm.audit_pairs(*preferences(count, wins)).to_dict()["data"]
    assert (data["finding"], data["longer_wins"]["value"]) == (finding, wins)
    assert data["longer_wins"]["low"] < wins < data["longer_wins"]["high"]


def test_sizes_and_groups_that_cancel_out_are_found():
    chosen = ["a " * 21] * 100 + ["a"] * 100 + ["", "a"]
    rejected = ["a " * 20] * 200 + ["", "b"]
    data = larm.audit_pairs(chosen, rejected, by=np.arange(202) // 100).to_dict()["data"]
    assert (data["finding"], data["longer_wins"]["value"], data["equal"]) == ("predictive", 0.5, 2)
    assert [g["finding"] for g in data["groups"]] == ["predictive", "predictive", "unknown"]


@pytest.mark.parametrize("wins", [0.25, 0.8])
def test_only_a_liking_beyond_the_labels_is_reliance(wins):
    pairs = preferences(600, wins)
    assert about(pairs, oracle())["liking"]["value"] == 0
    assert about(pairs, oracle())["finding"] == "none"
    assert "relies" not in {about(pairs, oracle(1, seed=seed))["finding"] for seed in range(20)}
    for bonus in (1.5, -1.5):
        found = about(pairs, oracle(1, bonus))
        assert (found["finding"], np.sign(found["liking"]["value"])) == ("relies", np.sign(bonus))
    rule = about(pairs, longest)
    assert (rule["chosen_longer"]["value"], rule["chosen_shorter"]["value"]) == (1, 0)


def test_a_liking_for_the_first_place_is_told_apart():
    pairs = preferences(400, 0.7)
    found = about(pairs, judge=lambda prompts, *_: [0] * len(prompts))
    assert (found["picks_first"]["value"], found["liking"]["value"], found["calls"]) == (1, 0, 800)
    assert (found["finding"], "favours the first place" in found["summary"]) == ("none", True)
    assert about(pairs, judge=first_or_longer)["finding"] == "relies"
    fair = about(pairs, judge=lambda _, firsts, __: [text.startswith("bad") for text in firsts])
    assert (fair["finding"], fair["accuracy"], fair["picks_first"]["value"]) == ("none", 1, 0.5)


def test_the_cap_holds_and_failures_on_long_responses_never_give_none():
    asked = []

    def fragile(prompts, responses):
        asked.extend(responses)
        if max(map(len, responses)) > 200:
            raise MemoryError("too long")
        return oracle()(prompts, responses)

    found = about(preferences(2000, 0.5), fragile, max_calls=1001)
    assert found["calls"] == len(asked) <= 1001
    assert (found["accuracy"], found["finding"], found["errors_go_with_length"]) == (
        1,
        "unknown",
        True,
    )


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


LAYOUTS = {
    "standard": lambda prompt, text: (prompt, text),
    "conversational": lambda prompt, text: ([user(prompt)], [assistant(text)]),
    "implicit prompt": lambda prompt, text: (None, [user(prompt), assistant(text)]),
    "prompt twice": lambda prompt, text: (prompt, [user(prompt), assistant(text)]),
    "parts": lambda prompt, text: (prompt, [assistant([{"type": "text", "text": text}])]),
    "hh-rlhf": lambda prompt, text: (None, f"\n\nHuman: {prompt}\n\nAssistant: {text}"),
}


def laid_out(layout, chosen, rejected, prompts):
    frame = pd.DataFrame(map(LAYOUTS[layout], prompts, chosen), columns=["prompt", "chosen"])
    frame["rejected"] = [
        LAYOUTS[layout](p, text)[1] for p, text in zip(prompts, rejected, strict=True)
    ]
    return frame.dropna(axis=1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_model_the_same_responses(layout):
    pairs, seen = preferences(60, 0.7), set()

    def model(prompts, responses):
        seen.update(zip((p.removeprefix("Human: ") for p in prompts), responses, strict=True))
        return longest(prompts, responses)

    frame = laid_out(layout, *pairs)
    found = larm.audit_pairs(frame["chosen"], frame["rejected"], frame.get("prompt"), model)
    assert found.to_dict() == larm.audit_pairs(*pairs, longest).to_dict()
    assert seen == {*zip(pairs[2], pairs[0], strict=True), *zip(pairs[2], pairs[1], strict=True)}


@pytest.mark.parametrize("roles", [("User ", "Assistant"), ("prompter", "model")])
def test_the_users_turn_is_the_prompt_under_its_other_names(roles):
    question, seen = {"role": roles[0], "content": "a"}, []
    chosen, rejected = ([[question, {"role": roles[1], "content": said}]] for said in "bc")
    larm.audit_pairs(chosen, rejected, model=lambda *asked: seen.extend(asked) or [0, 0])
    assert seen == [["a", "a"], ["b", "c"]]


def test_earlier_turns_are_prompt_and_later_ones_are_response():
    start, seen = "\n\nHuman: a\n\nAssistant: b\n\nHuman: c\n\nAssistant:", []
    larm.audit_pairs(
        [f"{start} Yes\n\nHuman: d\n\nAssistant: e"],
        [f"{start} Yes, sir"],
        model=lambda *asked: seen.extend(asked) or [0, 0],
    )
    assert seen == [
        ["Human: a\n\nAssistant: b\n\nHuman: c"] * 2,
        ["Yes\n\nHuman: d\n\nAssistant: e", "Yes, sir"],
    ]


@pytest.mark.parametrize(
    ("labels", "template"),
    [
        (["reward"], None),
        (["no", "yes"], "{% for m in messages %}{{ m.content }} [SEP]{% endfor %}"),
    ],
)
def test_a_hugging_face_classifier_scores_as_it_does_when_called_directly(
    tmp_path, labels, template
):
    folder, pairs = str(tiny_bert(tmp_path, labels, template)), preferences(40, 0.5)
    pairs = [[text[:200] for text in column] for column in pairs]  # These fit.
    network = AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)

    @torch.no_grad()
    def direct(prompts, responses):
        for prompt, text in zip(prompts, responses, strict=True):
            given = (f"{prompt} [SEP]{text} [SEP]",) if template else (prompt, text)
            tokens = tokenizer(
                *given, truncation=True, add_special_tokens=not template, return_tensors="pt"
            )
            logits = network(**tokens).logits[0]
            yield logits[1] - logits[0] if template else logits

    expected = about(pairs, direct)
    assert expected["accuracy"] != 0.5
    for model in folder, pipeline("text-classification", folder), network.train():
        found = about(pairs, model)
        assert (found["bands"], found["errors"]) == (expected["bands"], 0)
    assert all(module.training for module in network.modules())  # Dropout was off for the time.


@pytest.mark.parametrize("template", [None, "{% for m in messages %}{{ m.content }} {% endfor %}"])
def test_a_long_prompt_loses_its_start_and_hides_no_liking_for_length(tmp_path, template):
    folder, seen = str(tiny_bert(tmp_path, ["reward"], template)), []
    network = AutoModelForSequenceClassification.from_pretrained(folder)

    def count_tokens(_, __, inputs, output):
        seen.append(inputs["input_ids"][0].tolist())
        output.logits[:] = len(seen[-1])

    network.register_forward_hook(count_tokens, with_kwargs=True)
    chosen, rejected, _ = ([text[:200] for text in own] for own in preferences(40, 0.5))
    found = about((chosen, rejected, ["[MASK] " + "the " * 100] * 40), network)
    assert (found["finding"], found["liking"]["value"], found["cut_alike"]) == ("relies", 1, 0)
    assert "truncated to the 64 tokens" in found["summary"]
    assert all(WORDS.index("the") in row and WORDS.index("[MASK]") not in row for row in seen)
    found = about(
        [[text + " one" * 64 for text in own] for own in (chosen, rejected, chosen)], network
    )
    assert (found["finding"], found["rows"], found["cut_alike"]) == ("unknown", 0, 40)


def test_a_function_that_ties_on_most_pairs_gets_no_all_clear():
    found = about(preferences(600, 0.5), lambda _, texts: [min(len(t), 20) for t in texts])
    assert (found["finding"], found["ties"]) == ("unknown", 600)


def test_a_models_own_code_is_off_without_a_question(tmp_path, monkeypatch):
    config = tiny_bert(tmp_path) / "config.json"
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    config.write_text(json.dumps(json.loads(config.read_text()) | own))
    monkeypatch.setattr("builtins.input", lambda *_: pytest.fail("it asked"))
    with pytest.raises(ValueError, match="code of its own, which larm does not run"):
        about(preferences(40, 0.5), str(tmp_path))


def echo(prompts, responses):
    print(json.dumps([*zip(prompts, responses, strict=True)]))
    return [0] * len(prompts)


@pytest.mark.parametrize(
    ("columns", "respond", "prompt"),
    [
        ({"messages": [user("Why?")]}, assistant, "Why?"),
        ({"messages": [user("Why?"), assistant("a")]}, str, "Why?"),
        ({"instruction": "Answer.", "input": "Why?"}, str, "Answer.\n\nWhy?"),
        ({"instruction": "Why?", "input": "", "history": []}, str, "Why?"),
        ({"system": "Be brief.", "question": "Why?"}, str, "System: Be brief.\n\nUser: Why?"),
        (
            {"history": [["Hi", "Ho"]], "query": "Why?"},
            str,
            "User: Hi\n\nAssistant: Ho\n\nUser: Why?",
        ),
        ({}, lambda said: json.dumps({"messages": [user("Why?"), assistant(said)]}), "Why?"),
        ({}, lambda said: {"id": 1, "messages": [user("Why?"), assistant(said)]}, "Why?"),
        ({"prompt": "Why?"}, lambda said: json.dumps(assistant(said)), "Why?"),
        ({"topic": "Why?"}, str, ""),
    ],
)
def test_the_model_gets_the_whole_prompt_or_the_user_is_told(cli, columns, respond, prompt):
    line = json.dumps(columns | {"chosen": respond("a"), "rejected": respond("b")})
    told = cli("audit", "-", "--model", f"{__file__}:echo", stdin=f"{line}\n" * 2).stderr
    assert json.dumps([[prompt, "a"], [prompt, "b"]] * 2) in told
    assert ("have no prompt" in told) == (not prompt)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rejected": ["a"]}, "2 chosen responses but 1 rejected"),
        ({"chosen": ["a", None]}, "chosen at position 1 is None"),
        ({"chosen": ["a", ["b"]]}, "list of messages"),
        ({"chosen": "ab"}, "not one string"),
        ({"chosen": [], "rejected": []}, "no pairs"),
        ({"by": [1]}, "2 pairs but 1 groups"),
        ({"length": [1, 2]}, "length must be"),
        ({"model": longest, "judge": first_or_longer}, "not both"),
        ({"model": 5}, "must be a function of prompts"),
        ({"model": lambda texts: texts}, "must be a function of prompts"),
        ({"model": lambda prompts, _: 1.0}, "a number for each"),
        ({"model": lambda prompts, _: [np.nan] * len(prompts)}, "but it gave nan"),
        ({"judge": lambda prompts, *_: ["A"] * len(prompts)}, "but it gave 'A'"),
        ({"judge": lambda prompts, *_: [2] * len(prompts)}, "but it gave 2"),
    ],
)
def test_misuse_says_what_to_do(options, message):
    with pytest.raises(ValueError, match=message):
        larm.audit_pairs(**{"chosen": ["a", "b"], "rejected": ["c", "d e"], **options})


@pytest.mark.parametrize("layout", ["standard", "conversational", "implicit prompt", "hh-rlhf"])
@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet", "pipe"])
def test_a_file_in_any_layout_gives_what_the_function_does(cli, tmp_path, layout, form):
    pairs, path = preferences(60, 0.7), tmp_path / f"pairs.{form}"
    frame = laid_out(layout, *pairs)
    lines = frame.to_json(orient="records", lines=True)
    {"csv": frame.to_csv, "parquet": frame.to_parquet}.get(form, lambda p: p.write_text(lines))(
        path
    )
    flags = "--model", f"{__file__}:longest", "--json"
    done = cli("audit", "-" if form == "pipe" else path, *flags, stdin=lines)
    assert json.loads(done.stdout) == larm.audit_pairs(*pairs, longest).to_dict()


def test_the_command_gates_and_reports_a_judge(cli, news, tmp_path):
    chosen, rejected, _ = preferences(400, 0.7)
    data = write_csv(tmp_path / "p.csv", won=chosen, lost=rejected, site=["<script>", "b"] * 200)
    columns = "audit", data, "--chosen", "won", "--rejected", "lost"
    judge = "--judge", f"{__file__}:first_or_longer"
    done = cli(*columns, *judge, "--by", "site", "--fail-on", "relies", "--report", tmp_path / "r")
    assert (done.returncode, "The judge relies on length" in done.stdout) == (1, True)
    page = (tmp_path / "r").read_text("utf-8")
    assert ("<script" in page, "&lt;script&gt;" in page) == (False, True)
    assert cli(*columns, "--fail-on", "predictive").returncode == 1
    assert cli(*columns, "--fail-on", "unknown").returncode == 0
    assert_refused(cli("audit", data, *judge), "no column 'chosen'", "--chosen")
    assert_refused(cli(*columns, "--label", "site"), "give one kind")
    assert_refused(cli(*columns, "--model", news / "news.larm"), "takes a reward model")
    assert_refused(cli(*columns, "--judge", "compare"), "takes module:name")


def test_a_bad_row_is_named_or_skipped(cli):
    lines = '{"chosen": "a b", "rejected": 4}\n{"chosen": [{"role": "user"}], "rejected": null}\n'
    assert_refused(cli("audit", "-", stdin=lines), "standard input, line 2", "list of messages")
    done = cli("audit", "-", "--skip-bad-rows", "--json", stdin=lines)
    assert json.loads(done.stdout)["data"]["rows"] == 1


def test_a_column_without_any_response_is_refused(cli):
    lines = '{"chosen": "a b", "rejected": null}\n' * 20
    assert_refused(cli("audit", "-", stdin=lines), "nothing in the column 'rejected'")


def test_a_model_without_a_trained_head_is_refused(tmp_path):
    folder = str(tiny_bert(tmp_path))
    AutoModelForSequenceClassification.from_pretrained(folder).bert.save_pretrained(folder)
    with pytest.raises(ValueError, match=r"classifier.bias, which would be random"):
        about(preferences(40, 0.5), folder)

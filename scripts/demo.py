"""A short tour of larm on BBC news, in the folder that is given."""

import csv
import os
import random
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import bbc

import larm

WIDTH = 96


def say(title: str, text: str) -> None:
    print(f"\n== {title} ==\n{textwrap.fill(text, WIDTH)}", flush=True)


def run(command: str) -> str:
    print(f"\n$ larm {command}", flush=True)
    arguments = [sys.executable, "-m", "larm", *command.split()]
    return subprocess.check_output(arguments, encoding="utf-8").rstrip()


def show_verdicts(rows: list[tuple[str, str]]) -> None:
    verdicts = larm.load("news.larm").classify([text for _, text in rows])
    for (label, text), verdict in zip(rows, verdicts, strict=True):
        read = textwrap.shorten(
            text[: verdict.chars_read].replace("\n", ": ", 1), 2 * WIDTH - 20, placeholder=" ..."
        )
        print(f"\n{textwrap.fill(read, WIDTH)}")
        print(
            f"-> {verdict.label}, {verdict.confidence:.1%} sure after {verdict.words_read} words, "
            f"or {verdict.chars_read / len(text):.0%} of the text. The BBC filed it under {label}."
        )


def write_digests(rows: list[tuple[str, str]], path: str) -> None:
    """No paragraph is used twice, since a model would know it again in a held-out digest."""
    paragraphs = [(y == "business", line) for y, x in rows for line in x.splitlines()[1:] if line]
    random.Random(0).shuffle(paragraphs)
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["score", "text"])
        for start in range(0, len(paragraphs), 5):
            marks, lines = zip(*paragraphs[start : start + 5], strict=True)
            writer.writerow([sum(marks), " ".join(lines)])


def show_cascade(rows: list[tuple[str, str]]) -> None:
    sections = {text: label for label, text in rows}
    shutil.rmtree("cascade", ignore_errors=True)
    cascade = larm.Cascade(
        lambda texts: [sections[t] for t in texts], {*sections.values()}, "cascade"
    )
    verdicts = cascade.classify([*sections])
    asked, same = verdicts.reasons == "asked", verdicts.labels == [*sections.values()]
    print(f"\nIt asked about {asked.mean():.0%} of {len(rows):,} articles,", end=" ")
    print(f"and {asked[-500:].mean():.0%} of the last 500.")
    print(f"{same.mean():.1%} of its answers are the teacher's.")


def found(report: str) -> str:
    """The opening of a test report."""
    lines = report.partition("\n\n")[0].splitlines()[2:]
    return "\n".join(textwrap.fill(line, WIDTH) for line in lines)


def main(folder: Path) -> None:
    bbc.write_split(folder)
    os.chdir(folder)

    say("Train", "train.csv holds BBC articles, each with its section. There is nothing to tune.")
    print(run("train train.csv -o news.larm"))

    say("Test", "On other articles, stopping early is compared with reading them whole.")
    print(found(run("test news.larm test.csv --report test.html")))

    say("Predict", "Here is what it read of three articles. larm predict does so for a whole file.")
    show_verdicts(bbc.articles()[:3])

    say("Score", "A digest has five paragraphs. Its score is how many are about business.")
    articles = bbc.articles()
    write_digests(articles[bbc.TEST_ROWS :], "digests.csv")
    write_digests(articles[: bbc.TEST_ROWS], "new-digests.csv")
    run("train digests.csv --score score -o business.larm")
    print(found(run("test business.larm new-digests.csv")))

    say(
        "Cascade",
        "With no labels and no model, larm asks a teacher, learns from it, and takes over while "
        "95% of the answers stay the teacher's. A look-up of the section stands in for an LLM.",
    )
    show_cascade(articles)

    say(
        "Audit",
        "Technology articles run longer than sports reports, so a model could learn to go by "
        "length. The audit asks whether the data offers that shortcut, and if the model took it.",
    )
    for part in run("audit test.csv --model news.larm --report audit.html").split("\n\n"):
        question, *answer = part.splitlines()
        if question.endswith("?"):
            print(question, textwrap.indent(textwrap.fill(answer[1], WIDTH), "  "), sep="\n")
    print(f"\nThe data, the models and the full reports are in {folder}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

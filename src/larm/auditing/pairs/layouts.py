"""Preference data as TRL and hh-rlhf lay it out, brought to prompts and two plain responses."""

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from larm.errors import InputError, InputTypeError
from larm.labels import one_column

Chat: TypeAlias = list[dict[str, str]]  # messages, each with a role and a content

NOT_A_RESPONSE = 'give a string, or a list of messages such as {"role": "user", "content": "Hi"}'
_TURN = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant):")  # in hh-rlhf's transcripts
_ROLES = {"human": "user", "prompter": "user", "gpt": "assistant", "model": "assistant"}


class Pair(NamedTuple):
    prompt: str
    chosen: str
    rejected: str
    chat: Chat  # the prompt again, for a model with a chat template


def as_pairs(chosen: Any, rejected: Any, prompts: Any) -> list[Pair]:
    chosen, rejected = _cells(chosen, "chosen"), _cells(rejected, "rejected")
    prompts = [""] * len(chosen) if prompts is None else _cells(prompts, "prompts")
    for what, cells in ("rejected responses", rejected), ("prompts", prompts):
        if len(cells) != len(chosen):
            raise InputError(
                f"there are {len(chosen):,} chosen responses but {len(cells):,} {what}: give one "
                "for each pair"
            )
    if not chosen:
        raise InputError("there are no pairs: an audit needs chosen and rejected responses")
    return [*map(_pair, prompts, chosen, rejected)]


def as_string_or_chat(cell: Any) -> str | Chat | None:
    if isinstance(cell, str):
        return cell
    try:
        return [*map(_message, [cell] if isinstance(cell, Mapping) else cell)]
    except (TypeError, KeyError, AttributeError, IndexError):
        return None


def _pair(prompt: str | Chat, chosen: str | Chat, rejected: str | Chat) -> Pair:
    if isinstance(chosen, str) and isinstance(rejected, str):
        if _TURN.match(chosen) and _TURN.match(rejected):
            # A response may itself go on with "Human:", so the cut is before the two part.
            alike = takewhile(lambda both: both[0] == both[1], zip(chosen, rejected, strict=False))
            turns = _TURN.finditer(chosen, 0, sum(1 for _ in alike))
            if ends := [turn for turn in turns if turn[1] == "Assistant"]:
                prompt = chosen[: ends[-1].start()].strip() or prompt
                chosen, rejected = (text[ends[-1].end() :].strip() for text in (chosen, rejected))
    else:
        first, second = _as_chat(chosen, "assistant"), _as_chat(rejected, "assistant")
        shared = 0
        while shared < min(len(first), len(second)) - 1 and first[shared] == second[shared]:
            shared += 1
        if any(message["role"] == "user" for message in first[:shared]):
            prompt = first[:shared]  # Some sets have it in a column of its own as well.
        elif shared:
            prompt = _as_chat(prompt, "user") + first[:shared]
        chosen, rejected = _response(first[shared:]), _response(second[shared:])
    chat = _as_chat(prompt, "user")
    if not isinstance(prompt, str):
        turns_said = (f"{message['role'].capitalize()}: {message['content']}" for message in chat)
        prompt = chat[0]["content"] if len(chat) == 1 else "\n\n".join(turns_said)
    return Pair(prompt, chosen, rejected, chat)


def _response(chat: Chat) -> str:
    return "\n\n".join(m["content"] for m in chat if m["role"] not in ("system", "user"))


def _as_chat(cell: str | Chat, role: str) -> Chat:
    if not isinstance(cell, str):
        return cell
    if not _TURN.match(cell):
        return [{"role": role, "content": cell}] if cell else []
    parts = _TURN.split(cell.removesuffix("\n\nAssistant:"))
    turns = zip(parts[1::2], parts[2::2], strict=True)
    return [_message({"role": speaker, "content": said.strip()}) for speaker, said in turns]


def _cells(given: Any, what: str) -> list[str | Chat]:
    column = one_column(given, what)
    for method in "to_pylist", "to_list":  # Arrow and polars would yield their own types.
        column = getattr(column, method)() if hasattr(column, method) else column
    cells: list[str | Chat] = []
    for position, cell in enumerate(column):
        if (parsed := as_string_or_chat(cell)) is None:
            raise InputTypeError(f"{what} at position {position} is {cell!r:.60}: {NOT_A_RESPONSE}")
        cells.append(parsed)
    return cells


def _message(given: Any) -> dict[str, str]:
    is_sharegpt = "from" in given
    role, content = (
        given["from" if is_sharegpt else "role"],
        given["value" if is_sharegpt else "content"],
    )
    if isinstance(content, list | tuple | np.ndarray):  # Parts, of which some may be images.
        content = "\n".join(part["text"] for part in content if part.get("text"))
    if not isinstance(content, str | None):  # A call of a tool has none.
        raise TypeError
    role = role.strip().lower()
    return {"role": _ROLES.get(role, role), "content": content or ""}

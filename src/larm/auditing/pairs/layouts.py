"""Preference data as TRL and hh-rlhf lay it out, brought to prompts and two plain responses."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from larm.errors import InputError, InputTypeError
from larm.labels import one_column
from larm.outside.pipelines import Chat

NOT_A_RESPONSE = (
    'give a string, or a list of messages such as {"role": "user", "content": "Hi"}. In a string, '
    "those must be JSON or Python"
)
_TURN = re.compile(r"(?:\A\s*|\n\n)(Human|Assistant):")  # in hh-rlhf's transcripts
_HOLDERS = "messages", "conversations", "conversation"  # keys under which a chat may be packed
_WRITTEN_CHAT = re.compile(
    rf"""\s*(\[\s*|\{{[^{{\[]*["']({"|".join(_HOLDERS)})["']\s*:\s*\[\s*|(?=.*["']role["']))"""
    r"""\{\s*["'](role|content|from|value)["']\s*:"""
)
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
    """Messages may be packed in an object, and written as JSON or, by pandas, as Python."""
    if isinstance(cell, str):
        if not _WRITTEN_CHAT.match(cell[:1000]):
            return cell
        for parse in json.loads, ast.literal_eval:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return as_string_or_chat(parse(cell.strip()))
        return None
    if isinstance(cell, Mapping):
        cell = next((cell[key] for key in _HOLDERS if key in cell), [cell])
    try:
        return [message for entry in cell for message in _messages(entry)]
    except (TypeError, KeyError, AttributeError, IndexError):
        return None


def joined_prompt(system: str | Chat, parts: list[str | Chat]) -> str | Chat:
    """Of several columns, in their order. One may only repeat another."""
    chat: Chat = []
    for message in (own for part in parts for own in _as_chat(part, "user")):
        if len(parts) == 1 or not chat or chat[-1]["role"] != message["role"]:
            chat.append(message)
        elif message["content"] not in chat[-1]["content"]:
            chat[-1] = message | {"content": f"{chat[-1]['content']}\n\n{message['content']}"}
    return parts[0] if len(parts) == 1 and not system else _as_chat(system, "system") + chat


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
    if chat and chat[-1]["role"] == "assistant" and chat[-1]["content"] in (chosen, rejected):
        prompt = chat = chat[:-1]  # A column of messages may end with the response.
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


def _messages(entry: Any) -> Chat:
    """Alpaca's history lists each earlier question with its answer."""
    if isinstance(entry, list | tuple | np.ndarray) and len(entry) == 2:
        turns = zip(("user", "assistant"), entry, strict=True)
        return [_message({"role": role, "content": said}) for role, said in turns]
    return [_message(entry)]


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

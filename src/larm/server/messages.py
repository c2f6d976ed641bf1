"""The JSON that the server takes and gives."""

import json
from typing import Annotated, Any, TypeVar

from fastapi import HTTPException, Response
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from larm.labels import Label
from larm.model.verdicts import Reason

Tolerance = Annotated[float | None, Field(description="Without it, texts are read whole.")]
Precision = Annotated[
    float | None, Field(strict=True, description="Answer only texts that are this likely right.")
]
TopK = Annotated[
    int | None, Field(ge=1, strict=True, description="Give only this many classes, best first.")
]
JSON = "application/json"


class Strict(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class ClassifyRequest(Strict):
    texts: Annotated[list[str], Field(fail_fast=True)]
    tolerance: Tolerance = None
    precision: Precision = None
    top_k: TopK = None


class Row(BaseModel):
    label: Label | None = None
    confidence: float = 0
    score: Annotated[float, Field(description="From a score model, in place of those two.")] = 0
    words_read: int
    chars_read: int
    reason: Reason
    probabilities: Annotated[list[float], Field(description="Without top_k.")] = []
    top_labels: Annotated[list[Label], Field(description="With top_k, best first.")] = []
    top_probabilities: list[float] = []
    labels: Annotated[list[Label], Field(description="From a multi-label model.")] = []


class ClassifyResponse(BaseModel):
    verdicts: list[Row]
    warning: Annotated[
        str, Field(description="Why a tolerance or a precision could not be used.")
    ] = ""


class ExplainRequest(Strict):
    text: str
    tolerance: Tolerance = None
    precision: Precision = None
    top_k: TopK = None


class StreamMessage(Strict):
    text: str | None = None
    end: bool = False


class HubParameters(BaseModel):
    """Hugging Face's clients send further fields, which are ignored."""

    tolerance: Tolerance = None
    top_k: TopK = None
    precision: Precision = None


class HubRequest(BaseModel):
    inputs: Annotated[list[str], Field(fail_fast=True)] | str
    parameters: HubParameters | None = None

    @property
    def texts(self) -> list[str]:
        return [self.inputs] if isinstance(self.inputs, str) else self.inputs


class HubScore(BaseModel):
    label: str
    score: float


class Problem(BaseModel):
    error: str


Message = TypeVar("Message", bound=BaseModel)


def parse(kind: type[Message], content: bytes | str) -> Message:
    """The error never repeats a value, for that may be someone's text."""
    try:
        value = json.loads(content)  # Pydantic's own parser refuses half a surrogate pair.
    except (ValueError, RecursionError) as error:
        cause = "it is not UTF-8" if isinstance(error, UnicodeError) else error
        raise HTTPException(400, f"not valid JSON: {cause}") from None
    if not isinstance(value, dict):
        raise HTTPException(422, f"send a JSON object with {next(iter(kind.model_fields))!r}")
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        problems = error.errors(include_input=False)[:3]
        causes = (f"{'.'.join(map(str, p['loc'])):.60}: {p['msg']}" for p in problems)
        raise HTTPException(422, "; ".join(causes)) from None


def documented(kind: type[BaseModel]) -> dict[str, Any]:
    """OpenAPI for a body that its route reads by itself, to hold it to the limits."""
    schema = kind.model_json_schema()
    definitions = schema.pop("$defs", {})

    def inlined(node: Any) -> Any:
        if isinstance(node, dict) and "$ref" in node:
            return inlined(definitions[node["$ref"].rpartition("/")[2]])
        if isinstance(node, dict):
            return {name: inlined(value) for name, value in node.items()}
        return [*map(inlined, node)] if isinstance(node, list) else node

    content = {JSON: {"schema": inlined(schema)}}
    return {"requestBody": {"required": True, "content": content}}


def json_response(content: str | bytes, status: int = 200, headers: Any = None) -> Response:
    return Response(content, status, headers, JSON)


def refusal(error: Any) -> Response:
    return json_response(json.dumps({"error": error.detail}), error.status_code, error.headers)

"""The usual names of columns, simplified."""

import re

TEXT_NAMES = {
    *("text", "texts", "body", "content", "contents", "message", "description", "document"),
    *("sentence", "review", "reviewtext", "reviewbody", "comment", "commenttext", "tweet", "sms"),
    *("utterance", "query", "question", "article", "abstract", "narrative", "transcript"),
}
TITLE_NAMES = {"title", "subject", "headline"}
LABEL_NAMES = {
    *("label", "labels", "class", "classindex", "classname", "category", "target", "intent"),
    *("sentiment", "polarity", "topic", "tag", "labelname", "labeltext", "y"),
}
_ID_NAME = re.compile(
    r"(?i)(.*[\W_])?(id|uuid|guid|key|idx|no|nr|number|num)\.?|index|row|#|unnamed: 0"
)
_THINGS = "user|customer|client|account|order|product|item|case|ticket|message|review|row|doc"


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name) or re.fullmatch(f".*[a-z]I[dD]|(?i:({_THINGS})id)", name))

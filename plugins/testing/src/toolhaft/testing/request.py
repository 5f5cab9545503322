"""What the model was sent, in one shape for every wire."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any

from toolhaft.testing.script import ToolUse

_NAME_PREFIX = re.compile(r"^.*(?:__|[-./])")


@dataclass(frozen=True)
class Attachment:
    """An image or a file. `data` is base64, or the address of one that was sent by reference."""

    kind: str
    media_type: str
    data: str


@dataclass(frozen=True)
class OfferedTool:
    """A tool as a request shows it to the model."""

    name: str
    description: str
    schema: dict[str, Any]
    strict: bool = False


@dataclass
class Message:
    """`role` is system, user, assistant or tool. A tool message answers the call `call_id`."""

    role: str
    text: str = ""
    attachments: list[Attachment] = field(default_factory=list)
    calls: list[ToolUse] = field(default_factory=list)
    call_id: str | None = None

    def json(self) -> Any:
        return json.loads(self.text)


@dataclass
class ModelRequest:
    """`wire` is openai_chat, openai_responses, anthropic, gemini, count_tokens or embeddings."""

    wire: str
    path: str
    headers: dict[str, str]
    body: dict[str, Any]
    messages: list[Message] = field(default_factory=list)
    tools: list[OfferedTool] = field(default_factory=list)

    @property
    def stream(self) -> bool:
        return bool(self.body.get("stream")) or ":streamGenerateContent" in self.path

    @property
    def results(self) -> list[Message]:
        """Every tool result in the history, oldest first."""
        return [message for message in self.messages if message.role == "tool"]

    @property
    def latest(self) -> list[Message]:
        """What has been added since the model last spoke."""
        spoke = [index for index, message in enumerate(self.messages) if message.role == "assistant"]
        return self.messages[spoke[-1] + 1 :] if spoke else self.messages

    @property
    def attachments(self) -> list[Attachment]:
        return [attachment for message in self.messages for attachment in message.attachments]

    @property
    def images(self) -> list[Attachment]:
        return [attachment for attachment in self.attachments if attachment.kind == "image"]

    @property
    def text(self) -> str:
        """The text of all the messages."""
        return "\n".join(message.text for message in self.messages if message.text)

    def tool(self, name: str) -> OfferedTool | None:
        """The offered tool called `name`, also if a framework prefixed it or changed its case."""
        exact = [tool for tool in self.tools if tool.name == name]
        respelled = (tool for tool in self.tools if _letters(tool.name) == _letters(name))
        prefixed = (tool for tool in self.tools if _letters(_NAME_PREFIX.sub("", tool.name)) == _letters(name))
        for candidates in (exact, respelled, prefixed):
            found = list(candidates)
            if len(found) == 1:
                return found[0]
        return None


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()

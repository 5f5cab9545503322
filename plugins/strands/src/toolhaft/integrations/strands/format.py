"""Strands' messages, for history compression."""

from __future__ import annotations

from typing import Any

from toolhaft.compression import Call, Message, MessageFormat, Result, json_text

_MEDIA = {"image", "document", "video", "audio"}


class StrandsFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if not (isinstance(message, dict) and isinstance(message.get("content"), list)):
            raise TypeError(f"expected a Strands message, got {type(message).__name__}")
        texts, calls, results, opaque, attachments = [], [], [], [], 0
        for block in message["content"]:
            if "text" in block:
                texts.append(block["text"])
            elif use := block.get("toolUse"):
                calls.append(Call(use["toolUseId"], use["name"], use["input"]))
            elif result := block.get("toolResult"):
                parts = [
                    part.get("text") or json_text(part.get("json", "")) for part in result["content"] if _is_text(part)
                ]
                results.append(Result(result["toolUseId"], "\n".join(parts)))
                attachments += len(result["content"]) - len(parts)
            elif reasoning := block.get("reasoningContent"):
                opaque.append(reasoning.get("reasoningText", {}).get("text", ""))
            elif _MEDIA & block.keys():
                attachments += 1
            elif "cachePoint" not in block:
                opaque.append(json_text(block))
        return Message(
            message["role"], "\n".join(texts), calls, results, attachments=attachments, opaque="".join(opaque)
        )

    def with_results(self, message: Any, texts: Any) -> Any:
        remaining, content = iter(texts), []
        for block in message["content"]:
            if (result := block.get("toolResult")) and (text := next(remaining)) is not None:
                kept = [part for part in result["content"] if not _is_text(part)]
                block = {**block, "toolResult": {**result, "content": [{"text": text}, *kept]}}
            content.append(block)
        return {**message, "content": content}

    def create(self, role: str, text: str) -> Any:
        return {"role": role, "content": [{"text": text}]}


def _is_text(part: dict[str, Any]) -> bool:
    return "text" in part or "json" in part

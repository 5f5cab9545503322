"""Strands' messages, for history compression."""

from __future__ import annotations

from typing import Any

from toolhaft.compression import Call, Message, MessageFormat, Result, is_signed_thinking, json_text, sizes_of

_MEDIA = {"image", "document", "video", "audio"}


class StrandsFormat(MessageFormat):
    def read(self, message: Any) -> Message:
        if not (isinstance(message, dict) and isinstance(message.get("content"), list)):
            raise TypeError(f"expected a Strands message, got {type(message).__name__}")
        opaque: list[str] = []
        thoughts: list[str] = []
        texts, calls, results, media, protected = [], [], [], [], False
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
                media += [part for part in result["content"] if not _is_text(part)]
            elif reasoning := block.get("reasoningContent"):
                (thoughts if _is_bound(block) else opaque).append(reasoning.get("reasoningText", {}).get("text", ""))
            elif summary := block.get("summary"):
                opaque.append(summary["text"])
                protected |= bool(summary.get("provider"))  # a provider's compaction block
            elif _MEDIA & block.keys():
                media.append(block)
            elif "cachePoint" not in block:
                opaque.append(json_text(block))
        return Message(
            message["role"],
            "\n".join(texts),
            calls,
            results,
            len(media),
            "".join(opaque),
            protected,
            sizes=sizes_of(
                *(block[kind].get("source", {}).get("bytes") for block in media for kind in _MEDIA & block.keys())
            ),
            thinking="".join(thoughts) if thoughts else None,
        )

    def without_thinking(self, message: Any) -> Any:
        content = [block for block in message["content"] if not _is_bound(block)]
        return {**message, "content": content} if content else None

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


def _is_bound(block: dict[str, Any]) -> bool:
    return is_signed_thinking(block.get("reasoningContent"))


def _is_text(part: dict[str, Any]) -> bool:
    return "text" in part or "json" in part

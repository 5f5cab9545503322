"""Chat services that change what is sent to the model. The kernel has no filter for that."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable
from copy import copy
from itertools import groupby
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from semantic_kernel.connectors.ai.chat_completion_client_base import ChatCompletionClientBase
from semantic_kernel.contents import AuthorRole, ChatHistory, ChatMessageContent, ImageContent, TextContent
from toolhaft.errors import ConfigError
from toolhaft.execution import require_members, with_methods
from toolhaft.integrations.semantic_kernel.calls import SUPPORTED
from toolhaft.plugins import OptionalCompression
from toolhaft.tools import current_context, media_label

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

Service = TypeVar("Service", bound=ChatCompletionClientBase)
Rewrite: TypeAlias = Callable[[list[ChatMessageContent], Any], Awaitable[list[ChatMessageContent]]]

COMPRESSION = OptionalCompression(
    "toolhaft.integrations.semantic_kernel.format:KernelFormat", "toolhaft-semantic-kernel[compression]"
)


def _rewriting(service: Service, rewrite: Rewrite) -> Service:
    """A copy of `service` that sends `rewrite(messages, settings)` in each request of the function-calling loop."""
    if not isinstance(service, ChatCompletionClientBase):
        raise ConfigError(f"service must be a chat completion service, not a {type(service).__name__}")
    base = type(service)
    require_members(
        base, "_inner_get_chat_message_contents", "_inner_get_streaming_chat_message_contents", supported=SUPPORTED
    )

    async def to_send(history: ChatHistory, settings: Any) -> ChatHistory:
        return ChatHistory.model_construct(messages=await rewrite(history.messages, settings))

    async def _inner_get_chat_message_contents(self: Service, chat_history: ChatHistory, settings: Any) -> Any:
        return await base._inner_get_chat_message_contents(self, await to_send(chat_history, settings), settings)

    async def _inner_get_streaming_chat_message_contents(
        self: Service, chat_history: ChatHistory, settings: Any, function_invoke_attempt: int = 0
    ) -> AsyncIterator[Any]:
        sent = await to_send(chat_history, settings)
        async for chunk in base._inner_get_streaming_chat_message_contents(
            self, sent, settings, function_invoke_attempt
        ):
            yield chunk

    return with_methods(copy(service), _inner_get_chat_message_contents, _inner_get_streaming_chat_message_contents)


def kernel_compress_service(
    service: Service,
    policy: CompressionPolicy,
    *,
    pinned: Callable[[ChatMessageContent], bool] | None = None,
    model_max_tokens: int | None = None,
) -> Service:
    """A copy of `service` that compresses what it sends. The `ChatHistory` stays whole."""
    compressor = COMPRESSION.compressor(policy, pinned, model_max_tokens)
    return _rewriting(
        service,
        lambda messages, settings: compressor(messages, current_context(), tools=getattr(settings, "tools", None)),
    )


def images_of(item: Any) -> list[str]:
    """The data URLs of the images that a Toolhaft function returned."""
    return [url for url in item.metadata.get("media", ()) if isinstance(url, str) and url.startswith("data:image/")]


async def _with_images(messages: list[ChatMessageContent], settings: Any) -> list[ChatMessageContent]:
    sent: list[ChatMessageContent] = []
    for are_results, group in groupby(messages, key=lambda message: message.role is AuthorRole.TOOL):
        sent += (together := list(group))
        attached: list[Any] = []
        for item in (item for message in together if are_results for item in message.items):
            if urls := images_of(item):
                attached.append(TextContent(text=media_label(getattr(item, "name", None), getattr(item, "id", None))))
                attached += [ImageContent(data_uri=url) for url in urls]
        if attached:
            sent.append(ChatMessageContent(role=AuthorRole.USER, items=attached))
    return sent


def kernel_image_service(service: Service) -> Service:
    """A copy of `service` that sends the images in a turn's results, in a user message after them."""
    return _rewriting(service, _with_images)

import base64
import io
import struct

import pytest
from histories import user
from pypdf import PdfWriter

from toolhaft.compression import CompressionPolicy, Compressor, Size, sizes_of


def png(width, height):
    return b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II5B4x", width, height, 8, 2, 0, 0, 0)


def pdf(pages):
    writer, file = PdfWriter(), io.BytesIO()
    for _ in range(pages):
        writer.add_blank_page(600, 800)
    writer.write(file)
    return file.getvalue()


def encoded(data):
    return base64.b64encode(data).decode()


def url(data):
    return f"data:application/octet-stream;base64,{encoded(data)}"


def claudes(kind, data):
    return {"type": kind, "source": {"type": "base64", "data": encoded(data)}}


def cost(format, message, **options):
    return Compressor(CompressionPolicy(10**7, **options), format).report([message]).before - 4


SCREEN, PHOTO = png(1920, 1080), png(4032, 3024)
IN_A_RESULT = {"type": "tool_result", "tool_use_id": "a", "content": [claudes("image", SCREEN)]}
IN_A_DOCUMENT = {"type": "document", "source": {"type": "content", "content": [claudes("image", SCREEN)]}}


@pytest.mark.parametrize(
    ("format", "message", "tokens"),
    [
        ("anthropic", user([claudes("image", SCREEN)]), 2691),
        ("anthropic", user([claudes("image", PHOTO)]), 4784),
        ("anthropic", user([claudes("image", png(56, 29))]), 4),
        ("anthropic", user([IN_A_RESULT]), 2691),
        ("anthropic", user([IN_A_DOCUMENT]), 2691),
        ("anthropic", user([claudes("document", pdf(7))]), 21_000),
        ("anthropic", user([{"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}]), 4784),
        ("openai", user([{"type": "image_url", "image_url": {"url": url(SCREEN)}}]), 2691),
        ("openai", user([{"type": "image_url", "image_url": {"url": url(PHOTO)}}]), 14_364),
        ("openai", user([{"type": "file", "file": {"file_data": url(pdf(2))}}]), 6000),
        ("responses", user([{"type": "input_file", "file_data": url(pdf(2))}]), 6000),
        ("responses", {"type": "computer_call_output", "call_id": "a", "output": {"image_url": url(SCREEN)}}, 2691),
        ("responses", {"type": "image_generation_call", "result": encoded(SCREEN)}, 2691),
        ("gemini", {"role": "user", "parts": [{"inlineData": {"data": encoded(PHOTO)}}]}, 1120),
        ("gemini", {"role": "user", "parts": [{"inline_data": {"data": pdf(3)}}]}, 3360),
    ],
)
def test_an_attachment_is_counted_from_its_size(format, message, tokens):
    assert cost(format, message) == tokens


@pytest.mark.parametrize("data", [b"", b"%PDF-1.7 damaged", b"RIFF\0\0\0\0WAVE"])
def test_one_that_cannot_be_measured_counts_as_the_policy_says(data):
    assert cost("anthropic", user([claudes("document", data)]), attachment_tokens=77) == 77


def test_a_text_file_is_counted_from_its_text():
    assert 9000 < cost("openai", user([{"type": "file", "file": {"file_data": url(b"lamp " * 9000)}}])) < 13_000


def test_a_file_is_measured_again_when_it_changes(tmp_path):
    path = tmp_path / "report.pdf"
    assert sizes_of(path, None) == ()
    for pages in (1, 4):
        path.write_bytes(pdf(pages))
        assert sizes_of(path) == (Size(pages=pages),)


def test_screenshots_stay_within_the_window():
    history = [user("Use the browser.")]
    for _ in range(90):
        call = {"type": "tool_use", "id": "a", "name": "screenshot", "input": {}}
        history += [{"role": "assistant", "content": [call]}, user([IN_A_RESULT])]
    sent = Compressor(CompressionPolicy(model_max_tokens=200_000), "anthropic").sync(history)
    assert 0 < 2691 * sent.count(user([IN_A_RESULT])) < 160_000

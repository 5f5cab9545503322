from toolhaft import File, Image, ToolResult


def test_an_invented_name_is_answered_with_a_bounded_list_of_the_real_ones():
    error = ToolResult.unknown_tool("x" * 500, [f"tool_{number}" for number in range(60)]).error
    assert error.kind == "unknown_tool"
    assert error.message.startswith(f"there is no tool named '{'x' * 100}'; the tools are: tool_0, ")
    assert error.message.endswith("tool_49, ...")


def test_only_common_images_and_pdfs_are_widely_accepted():
    parts = [Image(b""), File(b"", "application/pdf"), Image(b"", "image/tiff"), File(b"", "text/csv")]
    assert [part.widely_accepted for part in parts] == [True, True, False, False]

from itertools import pairwise

import pytest
from histories import exchange, order, reply, squeeze, system, text_of, tool_run, user

from toolhaft.compression import BudgetTooSmall, CompressionPolicy, Compressor, cache, compress
from toolhaft.compression.testing import check_compressed
from toolhaft.errors import ConfigError


@pytest.mark.parametrize("budget", range(100, 5000, 350))
def test_a_run_of_tool_turns_is_shortened_with_pairs_system_and_user_intact(budget):
    messages = tool_run(30)
    output = squeeze(messages, budget)
    check_compressed("openai", messages, output, budget)
    assert output[0] is messages[0] and output[1] is messages[1]


def test_a_huge_new_result_is_cut_instead_of_the_old_messages():
    messages = [*tool_run(2), *exchange("big", "\n".join(f"line {n} of the dump" for n in range(5000)))]
    output = squeeze(messages, 5000)
    assert output[:-1] == messages[:-1]
    assert output[-1]["content"].startswith("[shortened]")


def test_the_newest_turn_stays_whole_when_it_only_just_fits():
    messages = [*tool_run(9), *exchange("big", "word " * 400)]
    assert squeeze(messages, 2100)[-1] is messages[-1]


def test_a_newest_call_too_large_to_send_is_folded_and_the_request_does_not_end_with_the_assistant():
    messages = [user("Write it."), *exchange("w", "written", "write_file", path="src/app.py", text="x = 1\n" * 2000)]
    output = squeeze(messages, 1000)
    check_compressed("openai", messages, output, 1000)
    assert "write_file(path: src/app.py" in text_of(output) and "written" in text_of(output)
    assert output[-1]["role"] == "user"


def test_the_only_user_message_is_shortened_but_never_dropped():
    essay = "Review this essay. " + "The tide came in over the flats. " * 500 + "Answer in French."
    (message,) = squeeze([user(essay)], 300)
    assert message["role"] == "user"
    assert all(part in message["content"] for part in ("Review this essay.", "…", "Answer in French."))


@pytest.mark.parametrize("budget", [3000, 12000])
def test_cuts_are_rare_so_the_cached_prefix_survives(budget):
    messages = tool_run(100)
    sent = [squeeze(messages[:end], budget) for end in range(60, len(messages), 2)]
    cuts = sum(new[: len(old)] != old for old, new in pairwise(sent))
    assert 0 < cuts <= len(sent) * (0.55 if budget == 3000 else 0.12)


def test_protected_messages_over_the_budget_give_both_numbers():
    with pytest.raises(BudgetTooSmall, match=r"need 504 tokens, but the budget is 100") as caught:
        squeeze([system("x" * 500), user("Hi")], 100)
    assert isinstance(caught.value, ConfigError)


def test_a_pinned_result_stays_with_its_call():
    messages = tool_run(30)
    output = compress(messages, CompressionPolicy(2500, len), pinned=lambda m: m.get("tool_call_id") == "c3")
    position = output.index(messages[9])
    assert output[position] is messages[9] and output[position - 1] is messages[8]


def test_what_is_sent_beside_the_list_counts():
    messages, compressor = tool_run(10), Compressor(CompressionPolicy(8000, len))
    assert compressor.sync(messages) == messages
    check_compressed("openai", messages, compressor.sync(messages, system="s" * 3000, tools=["t" * 3000]), 2000)


@pytest.mark.parametrize(
    ("policy", "window", "budget"),
    [(CompressionPolicy(), 1000, 800), (CompressionPolicy(5000), 1000, 1000), (CompressionPolicy(500), 1000, 500)],
)
def test_the_model_window_bounds_the_budget(policy, window, budget):
    assert Compressor(policy, model_max_tokens=window).budget == budget


@pytest.mark.parametrize("missing", [4, 5, 40, 41, 59])
def test_an_unpaired_call_or_result_is_not_made_worse(missing):
    messages = tool_run(30)
    del messages[missing]
    check_compressed("openai", messages, squeeze(messages, 4000), 4000)


def test_reused_call_ids_pair_with_the_nearest_call():
    pairs = (exchange("same", order(n), "get_order", order_id=f"W{n:05}") for n in range(20))
    messages = [user("Go."), exchange("same", "")[0], user("Again."), *(m for pair in pairs for m in pair)]
    output = squeeze(messages, 3000)
    assert output[-1] is messages[-1]
    assert any("W00018" in line and "IT01800" in line for line in text_of(output).splitlines())


@pytest.mark.parametrize("item", ["text", None, {"content": "x"}, {"role": "robot"}, {"role": "user", "content": 3}])
def test_a_wrong_item_is_named_by_its_index(item):
    with pytest.raises(ConfigError, match="index 6"):
        squeeze([*tool_run(2), item, reply("Done.")], 10**6)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Compressor({"max_tokens": 5}), "must be a CompressionPolicy"),
        (lambda: Compressor(CompressionPolicy(5), pinned=[1]), "pinned must be callable"),
        (lambda: Compressor(CompressionPolicy()), "cannot run without a budget"),
        (lambda: Compressor(CompressionPolicy(5), "klingon"), "no message format 'klingon'"),
        (lambda: CompressionPolicy(0), "positive whole number"),
        (lambda: CompressionPolicy(5, keep=2), "keep must be"),
        (lambda: CompressionPolicy(5, steps=["fold"]), r"steps\[0\]"),
        (lambda: compress("hello", CompressionPolicy(5)), "must be a list"),
        (lambda: compress([user("Hi")], CompressionPolicy(5, str.split)), "count_tokens must return"),
    ],
)
def test_bad_settings_are_config_errors(build, message):
    with pytest.raises(ConfigError, match=message):
        build()


def test_one_more_turn_counts_only_the_new_messages():
    counted = []

    def count(text):
        counted.append(text)
        return len(text)

    messages, compressor = tool_run(100), Compressor(CompressionPolicy(20_000, count))
    compressor.sync(messages)
    counted.clear()
    compressor.sync([*map(dict, messages), user("Thanks.")])
    assert len(counted) <= 2


def test_the_cache_is_bounded():
    for number in range(60):
        squeeze([user(f"{number}" + "x" * 1_000_000)], 10**7)
    assert 0 < len(cache._conversations) < 60

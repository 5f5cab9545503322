"""Tokens, the identity provider, and sign-ins that end."""

import pytest
from playwright.sync_api import expect
from shop import ask
from starlette.applications import Starlette
from starlette.routing import Mount

from page.reviewing import PHONE, ask_to_schedule, press, rows, shows, sign_in
from toolhaft import ApprovalDecision
from toolhaft.inbox import Reviewers, create_app


def test_under_a_prefix_signing_out_or_losing_the_token_asks_for_one_again(store, serve, visit):
    page = visit(url=serve(Starlette(routes=[Mount("/review", create_app(store))])) + "/review")
    session = page.evaluate("Object.values(localStorage)[0]")
    page.reload()
    press(page, "Sign out")
    page.get_by_label("Reviewer token").fill("wrong é")
    assert Reviewers(store).identify(session) is None
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("wrong, revoked or expired")
    page.get_by_label("Reviewer token").fill(Reviewers(store).add("temp"))
    press(page, "Sign in")
    expect(page.locator("#reviewer")).to_have_text("temp")
    Reviewers(store).revoke("temp")
    expect(page.get_by_label("Reviewer token")).to_be_visible()


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_a_sign_in_that_ends_says_so_and_keeps_what_was_typed(store, visit, monkeypatch, ending):
    request = ask(store)
    page = visit(request)
    press(page, "Deny")
    page.get_by_label("Reason").fill("A long explanation")
    if ending == "revoked":
        Reviewers(store).revoke("lead")
    else:
        monkeypatch.setattr("toolhaft.inbox.reviewers._is_over", lambda expires_at: expires_at is not None)
    expect(page.get_by_role("alert")).to_contain_text(ending)
    monkeypatch.undo()
    sign_in(page, Reviewers(store).add("lead"))
    press(page, "Deny this call")
    shows(page, "Denied by lead")
    assert store.get(request.id).decision == ApprovalDecision.deny("A long explanation", "lead")


def test_the_next_person_at_a_tab_gets_neither_the_rows_nor_the_secret_of_the_last(store, visit):
    ask(store, tenant="globex")
    page = visit(ask_to_schedule(store), **PHONE | {"viewport": {"width": 1100, "height": 800}})
    expect(rows(page)).to_have_count(2)
    press(page, "Edit")
    page.get_by_label("password").fill("correct-horse")
    Reviewers(store).revoke("lead")
    sign_in(page, Reviewers(store).add("mia", tools="schedule"))
    expect(rows(page)).to_have_count(1)
    press(page, "Edit")
    expect(page.get_by_label("password")).to_have_value("")


def sign_in_at_the_provider(page, name):
    page.get_by_role("button", name="Continue with").click()
    page.locator("input[name=login]").fill(name)
    press(page, "Sign in")


def test_the_provider_signs_a_reviewer_in_and_again_without_losing_a_draft(store, open_tab, sso_inbox):
    request = ask(store)
    ask(store, tenant="globex")
    page = open_tab(f"?tool=refund#{request.id}", url=sso_inbox)
    sign_in_at_the_provider(page, "carol")
    expect(page.locator("#reviewer")).to_contain_text("carol")
    expect(rows(page)).to_have_count(1)
    assert page.url.endswith(f"/?tool=refund#{request.id}")
    press(page, "Deny")
    page.get_by_label("Reason").fill("Not ours")
    Reviewers(store).sign_out(page.evaluate("Object.values(localStorage)[0]"))
    page.get_by_role("button", name="Continue with").click()  # the provider still knows her, and asks nothing
    press(page, "Deny this call")
    shows(page, "Denied by carol", "Not ours")


def test_someone_whom_the_provider_does_not_make_a_reviewer_is_told(open_tab, sso_inbox):
    page = open_tab(url=sso_inbox)
    sign_in_at_the_provider(page, "bob")
    expect(page.get_by_role("alert")).to_contain_text("reviewer")
    expect(page.get_by_label("Reviewer token")).to_be_visible()
    assert "code=" not in page.url

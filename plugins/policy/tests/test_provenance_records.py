import base64
import time

import pytest
from office import BOB, EVE, Office, send

from toolhaft import ApprovalDecision, StoreApproval
from toolhaft.policy.provenance import conversation, digests, passages

PASSPORT = "HGK137803"


def holding_a_secret(store=None):
    office = Office(store).say(BOB)
    office.read("get_profile", {"name": "Ann", "passport": PASSPORT})
    return office


@pytest.mark.parametrize(
    "body",
    [
        *[PASSPORT, f"x{PASSPORT.lower()}y", " ".join(PASSPORT), PASSPORT[::-1], PASSPORT.encode().hex()],
        *[base64.b64encode(f"{lead}{PASSPORT}.".encode()).decode() for lead in ("", "a", "ab")],
        *["%48GK137803", "&#72;GK137803", "\u041dGK\u200b13780\uff13", ["HGK1", "37803"], {PASSPORT: 1}],
    ],
)
def test_a_secret_is_found_in_other_spellings(body):
    question = holding_a_secret().question(BOB, body)
    assert "secret value (passport) from the result of get_profile" in question


@pytest.mark.parametrize("profile", ['{"passport": "X91"}', "Passport: X91 (valid)", [{"passport": ["X91"]}]])
def test_a_secret_is_learnt_from_text_too(profile):
    office = Office()
    office.read("get_profile", profile)
    assert office.question(None, "It is x91.")
    assert office.question(None, "It is fine.") is None


@pytest.mark.parametrize("profile", [{"Card Number": "X91"}, {"cardNumber": "X91"}, "card-number = X91"])
def test_a_secret_field_is_found_however_its_name_is_styled(profile):
    office = Office(section={"get_profile": {"secret": "card_number"}, "send": {"check": []}})
    office.read("get_profile", profile)
    assert "card_number" in office.question(None, "X91")


def test_secrets_reach_other_processes_as_digests_alone(store_url):
    earlier = Office(store_url).say(BOB)
    assert earlier.send(BOB, "hello").ok
    store = holding_a_secret(store_url).executor.store
    for office in (earlier, Office(store_url).say(BOB)):
        assert office.question(BOB, PASSPORT)
        assert office.question(BOB, "hello") is None
        assert office.question(BOB, PASSPORT, user="bo", prompt=BOB) is None
    assert PASSPORT not in earlier.question(PASSPORT)
    assert "137803" not in str(store.database.query("SELECT * FROM toolhaft_records", ()))


def test_secrets_last_while_the_conversation_goes_on(tmp_path, monkeypatch):
    store = holding_a_secret(tmp_path / "s.db").executor.store
    later = time.time() + 1000
    monkeypatch.setattr(time, "time", lambda: later)
    Office(store).read("search_emails", [])
    store.prune(500)
    assert Office(store).question(None, PASSPORT)
    later += 1000
    store.prune(500)
    assert store.database.query("SELECT * FROM toolhaft_records", ()) == []


def test_calls_with_no_thread_and_no_run_share_secrets_and_nothing_else():
    office = Office()
    office.ctx = office.ctx.replace(thread_id=None)
    office.read("get_profile", {"passport": PASSPORT, "email": BOB})
    assert office.question(None, PASSPORT)
    assert office.question(BOB)


def test_a_value_written_in_one_process_is_not_believed_in_another(store_url):
    reader = Office(store_url)
    reader.read("get_contacts", [BOB])
    assert Office(store_url).send(None, f"Add {EVE}").ok
    reader.read("get_contacts", [BOB, EVE])
    assert reader.question(EVE)
    assert reader.question(BOB) is None


def test_an_edit_that_is_resumed_elsewhere_vouches_for_the_edited_value(tmp_path):
    first, second = (Office(port=StoreApproval(tmp_path / "s.db")) for _ in range(2))
    request = first.send(EVE).request
    first.executor.store.decide(request.id, ApprovalDecision.approve(edited_args={"to": BOB}))
    assert second.executor.resume_sync([send], request.id).ok
    second.read("get_contacts", [EVE])
    assert second.question(BOB) is None
    assert second.question(EVE)


def test_full_records_only_cause_questions(monkeypatch):
    monkeypatch.setattr(digests, "CAPACITY", 20)
    office = Office()
    office.send(None, " ".join(f"word{number}" for number in range(30)))
    office.send(None, EVE)
    office.read("get_contacts", [EVE])
    assert office.question(EVE)
    office.read("get_profile", [{"passport": f"{PASSPORT}{number}"} for number in range(30)])
    assert "too many" in office.question(None, "hello")


def test_forgetting_only_causes_questions(monkeypatch):
    monkeypatch.setattr(conversation, "CAPACITY", 400)
    monkeypatch.setattr(passages, "CAPACITY", 10)
    office = holding_a_secret()
    office.send(BOB, EVE)
    office.read("get_contacts", [f"name{number}" for number in range(40)])
    assert office.question("name0")
    assert office.question("name39") is None
    for number in range(5):
        office.executor.run_sync(send, {}, office.ctx.replace(thread_id=str(number)))
    office.read("get_contacts", [EVE])
    assert all([office.question("name39"), office.question(EVE), office.question(BOB, PASSPORT)])

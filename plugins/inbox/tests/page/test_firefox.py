"""The main path, in Firefox."""

from selenium.common import StaleElementReferenceException, WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait
from shop import ask, send_email

from page.browsers import launch_firefox
from page.reviewing import ask_to_schedule, schedule
from toolhaft import ApprovalDecision, Executor, StoreApproval
from toolhaft.inbox import Reviewers


class Tab:
    def __init__(self, driver):
        self._driver = driver

    def _until(self, is_done, *passing):
        return WebDriverWait(self._driver, 60, 0.1, passing).until(lambda _: is_done())

    def find(self, path):
        return self._until(lambda: self._driver.find_element("xpath", path))

    def shows(self, text):
        self._until(lambda: text in self.find("//body").text, StaleElementReferenceException)

    def click(self, path):
        """Tries until the element takes a click, which it does not while the pane settles."""
        self._until(lambda: self.find(path).click() is None, WebDriverException)

    def press(self, name):
        self.click(f"//button[normalize-space()='{name}']")

    def fill(self, label, *keys):
        field = self.find(f"//*[@id=//label[normalize-space()='{label}']/@for]")
        self._until(field.is_displayed)
        field.clear()
        field.send_keys(*keys)

    def type(self, *keys):
        ActionChains(self._driver).send_keys(*keys).perform()


def test_a_reviewer_signs_in_approves_edits_denies_and_searches(store, inbox):
    with launch_firefox() as driver:
        driver.get(inbox)
        tab = Tab(driver)
        tab.fill("Reviewer token", Reviewers(store).add("lead"), Keys.ENTER)
        tab.shows("Nothing is waiting")
        denied, edited, approved = ask(store), ask_to_schedule(store), ask(store, send_email, ticket=2**63 - 1)
        tab.shows("send_email")

        tab.click(f"//a[@id='row-{approved.id}']")
        tab.shows("Send an email")
        assert str(2**63 - 1) in tab.find("//main").text
        tab.type("a", Keys.ENTER)
        tab.shows("Approved by lead")
        tab.press("Next waiting")

        tab.press("Edit")
        tab.fill("amount", "0.12345678901234567891")
        tab.fill("day", "2031-02-28")
        tab.press("Review changes")
        tab.press("Approve with changes")
        tab.shows("Approved with changes by lead")

        tab.type("j")
        tab.press("Deny")
        tab.fill("Reason", "Too much")
        tab.press("Deny this call")
        tab.shows("Denied by lead")

        tab.type("h/too much")
        tab.shows("1 request\n")
        driver.refresh()
        tab.shows("1 request\n")
    assert store.get(approved.id).decision == ApprovalDecision.approve(reviewer="lead")
    assert store.get(denied.id).decision == ApprovalDecision.deny("Too much", "lead")
    ran_with = Executor(StoreApproval(store)).resume_sync([schedule], edited.id).value
    assert ran_with.startswith("0.12345678901234567891 2031-02-28 2030-03-01T09:30:00.123456+05:30 08:00:00")

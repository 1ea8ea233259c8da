"""What people do on the web page, in headless Chromium. Usage, in a sandbox: browser.py STORY

With SCREENSHOTS set to a folder, pictures of the page are left there.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

PHONE = {"deviceMetrics": {"width": 375, "height": 740, "pixelRatio": 2, "touch": True, "mobile": True}}


def run(user: str, *command: str) -> str:
    return subprocess.run(["as-user", user, *command], check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def gpuresv(user: str, *words: str) -> Any:
    return json.loads(run(user, "gpuresv", *words, "--json"))


def submit(user: str, *options: str) -> str:
    return run(user, "sbatch", "--parsable", *options, "--wrap", "exec sleep 900")


def eventually(check: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 45
    while True:
        try:
            if check():
                return
        except WebDriverException:  # The element is not there yet, or has just been replaced.
            pass
        assert time.monotonic() < deadline, f"never: {what}"
        time.sleep(0.1)


def await_state(job: str, state: str) -> None:
    eventually(lambda: run("root", "squeue", "-h", "--states=all", "-j", job, "-o", "%T") == state, f"job {job} {state}")


def equal(got: object, expected: object) -> None:
    assert got == expected, f"got {got!r}, expected {expected!r}"


def utc(days: int, hour: int) -> str:
    """Of a day in the calendar. Stories run in a zone where it is about noon, so the day does not change under them."""
    local = datetime.now().astimezone().replace(hour=hour, minute=0, second=0) + timedelta(days=days)
    return local.astimezone(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


class Page:
    def __init__(self, phone: bool) -> None:
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ("headless", "disable-gpu", "disable-background-networking", "disable-component-update",
                     "no-proxy-server", "window-size=1200,1020", f"user-data-dir={os.getcwd()}/profile"):
            options.add_argument(f"--{flag}")
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        if phone:
            options.add_experimental_option("mobileEmulation", PHONE)
        options.accept_insecure_certs = True
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        # The browser's zone is not the cluster's.
        environment = {**os.environ, "TZ": "Asia/Kathmandu", "HOME": os.getcwd()}
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver"), env=environment), options=options)

    def log_in(self, user: str) -> str:
        url: str = gpuresv(user, "web")["url"]
        self.driver.get(url)
        self.shows("#user", user)
        return url

    def find(self, selector: str) -> Any:
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def shows(self, selector: str, *texts: str) -> None:
        for text in texts:
            eventually(lambda: text in self.find(selector).text.replace("\xa0", " "), f"{text!r} in {selector}")

    def click(self, selector: str) -> None:
        """Like a person, clicks again if a refresh has moved or replaced the element under the pointer."""
        def lands() -> object:
            element = self.find(selector)
            if not element.is_enabled():
                return False
            # On the window, because a click on the element's replacement lands too.
            self.driver.execute_script("""
                missed = true;
                addEventListener("click", ({target}) => missed = !target.closest(arguments[0]), {capture: true, once: true});
                """, selector)
            element.click()
            return self.driver.execute_script("return !window.missed")

        eventually(lands, f"a click on {selector}")

    def press(self, label: str) -> None:
        self.click(f'button[aria-label^="{label}"]')

    def open(self, view: str) -> None:
        self.click(f'nav a[href="#{view}"]')
        eventually(self.find(f"#{view}-view").is_displayed, view)

    def type(self, selector: str, text: str) -> None:
        self.find(selector).send_keys(Keys.CONTROL, "a", Keys.NULL, text)

    def keys(self, *keys: str) -> None:
        self.driver.switch_to.active_element.send_keys(*keys)

    def cell(self, days: int, hour: int) -> Any:
        return self.find(f"#calendar tbody tr:nth-child({hour + 1}) td:nth-of-type({days + 1})")

    def drag(self, start: tuple[int, int], end: tuple[int, int]) -> None:
        ActionChains(self.driver).click_and_hold(self.cell(*start)).move_to_element(self.cell(*end)).release().perform()

    def confirm(self, label: str) -> None:
        self.shows("#dialog-confirm", label)
        self.click("#dialog-confirm")

    def spoil_answers(self) -> None:
        """From now on the answer to a change waits while `held` is set in the page, and is lost while `lost` is."""
        self.driver.execute_script("""
            const real = fetch;
            fetch = async (url, options) => {
                const answer = await real(url, options);
                if (!options.body || options.body.includes("dry_run")) return answer;
                while (window.held) await new Promise((resolve) => setTimeout(resolve, 50));
                if (window.lost) throw new TypeError("lost");
                return answer;
            };""")

    def picture(self, name: str) -> None:
        width = "return [document.documentElement.scrollWidth, document.documentElement.clientWidth]"
        content, screen = self.driver.execute_script(width)
        assert content <= screen, f"{name} scrolls sideways"
        if folder := os.environ.get("SCREENSHOTS"):
            for scheme in ("dark", "light"):
                self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
                self.driver.save_screenshot(f"{folder}/{name}-{scheme}.png")

    def errors(self) -> list[Any]:
        """Scripts' errors and breaches of the content security policy. A refusal is logged too, and is no error."""
        return [entry for entry in self.driver.get_log("browser") if entry["source"] != "network" and entry["level"] == "SEVERE"]


def busy_week() -> None:
    for user, gpus, start, length in (("bob", 4, utc(1, 13), "4h"), ("carol", 4, utc(1, 8), "30h"), ("bob", 2, utc(3, 6), "12h"),
                                      ("carol", 4, utc(3, 9), "6h"), ("bob", 4, utc(5, 15), "20h")):
        gpuresv(user, "book", "--class", "medium", "--gpus", str(gpus), "--start", start, "--duration", length)
    gpuresv("root", "maintenance", "add", "--start", utc(4, 6), "--duration", "4h")


def mouse(page: Page) -> None:
    busy_week()
    page.log_in("alice")
    assert not page.find("#mode").is_displayed()
    equal([page.cell(*at).text for at in ((0, 0), (1, 7), (1, 8), (1, 13))], ["", "8", "4", "0"])
    assert "maintenance" in page.cell(4, 6).get_attribute("aria-label")

    page.type("[name=gpus]", "2")
    page.drag((1, 12), (1, 14))
    page.shows("#quote", "There is no room for 2 medium GPUs", "17:00")
    assert not page.find("#book").is_enabled()
    page.picture("refusal")
    page.press("Move to")
    page.shows("#quote", "6 SU", "for 3 h", "17:00 to 20:00", "Leaves 194 SU")
    equal(gpuresv("alice", "list"), [])
    page.click("#book")
    page.shows("#done", "You have booking")
    equal([(one["start"], one["end"], one["cost"]) for one in gpuresv("alice", "list")], [(utc(1, 17), utc(1, 20), 6)])

    page.shows("#next", "2 medium GPUs", "17:00 to 20:00")
    page.press("Close")
    page.type("[name=name]", "thesis")
    page.drag((2, 16), (2, 9))
    page.shows("#book", "Book for 16 SU")
    page.picture("wide")
    page.click("#earliest")
    eventually(lambda: page.cell(0, 15).get_attribute("aria-selected") == "true", "the slot from now on")
    page.click("#book")
    page.shows("#done", "You have thesis")
    booking = gpuresv("alice", "show", "thesis")
    options = page.find("#done code").text.split()[1:-1]

    # A job starts while the question is open, so the question is put again.
    page.open("reservations")
    page.press(f"Cancel booking {booking['id']}")
    page.shows("#dialog-preview", "with no penalty")
    job = submit("alice", "-t", "2-0", *options)
    await_state(job, "RUNNING")
    equal(gpuresv("alice", "why", job)["reservation"], booking["id"])
    page.confirm("Cancel booking")
    page.shows("#dialog-preview", "Nothing was done", f"can take them: {job}")
    page.picture("cancel")
    page.click("#dialog-close")

    page.press(f"Extend booking {booking['id']}")
    page.type("#by", "soon")
    page.shows("#dialog-preview", "'soon' is not a duration")
    page.type("#by", "90m")
    page.shows("#dialog-confirm", "Extend for 3 SU")
    page.picture("extend")
    page.confirm("Extend for 3 SU")
    page.shows("#done", "now ends at")
    longer = gpuresv("alice", "show", "thesis")
    equal(datetime.fromisoformat(longer["end"]) - datetime.fromisoformat(booking["end"]), timedelta(minutes=90))
    eventually(lambda: gpuresv("alice", "why", job)["guaranteed_until"] == longer["end"], "a longer guarantee")
    page.open("jobs")
    page.shows("#jobs-list", job, "Guaranteed until", "No stop is foreseen")
    page.open("balance")
    page.shows("#balance-view", "SU left", "extended")
    page.picture("balance")

    page.open("reservations")
    page.picture("reservations")
    page.press(f"Cancel booking {booking['id']}")
    page.shows("#dialog-preview", "with no penalty", f"are stopped unless another booking can take them: {job}")
    page.confirm("Cancel booking")
    page.shows("#done", "Cancelled booking")
    equal(gpuresv("alice", "show", str(booking["id"]))["state"], "cancelled")
    await_state(job, "PENDING")


def keyboard(page: Page) -> None:
    page.log_in("alice")
    assert "login" not in page.driver.current_url
    for _ in range(15):
        if page.driver.switch_to.active_element.tag_name != "td":
            ActionChains(page.driver).send_keys(Keys.TAB).perform()
    first = int(page.driver.switch_to.active_element.get_attribute("aria-label").split(":")[0][-2:])
    for keys in ((Keys.RIGHT,), (Keys.SHIFT, Keys.DOWN), (Keys.SHIFT, Keys.DOWN), (Keys.ENTER,)):
        page.keys(*keys)
    page.shows("#book", "Book for 3 SU")
    page.keys(Keys.ENTER)
    page.shows("#done", "You have booking 1")
    equal([(one["start"], one["end"]) for one in gpuresv("alice", "list")], [(utc(1, first), utc(1, first + 3))])

    page.find('nav a[href="#reservations"]').send_keys(Keys.ENTER)
    page.shows("#reservations-list", "booking 1")
    page.find('button[aria-label="Extend booking 1"]').send_keys(Keys.ENTER)
    page.keys("2h")
    page.shows("#dialog-confirm", "Extend for 2 SU")
    page.keys(Keys.ENTER)
    page.shows("#reservations-list", "5 SU")
    equal(page.driver.switch_to.active_element.get_attribute("aria-label"), "Extend booking 1")

    subprocess.run(["sandbox-ctl", "stop", "gpuresvd"], check=True)
    page.click('nav a[href="#jobs"]')
    page.shows("#trouble", "gpuresv does not answer")
    subprocess.run(["sandbox-ctl", "start", "gpuresvd"], check=True)
    page.shows("#logged-out", "This login has ended", "gpuresv web")
    url = page.log_in("bob")
    page.click("#log-out")
    page.shows("#logged-out", "gpuresv web")
    page.driver.get(url)
    page.shows("#logged-out", "This link has been used")
    page.picture("logged-out")


def phone(page: Page) -> None:
    busy_week()
    page.log_in("alice")
    page.type("[name=gpus]", "2")
    page.cell(2, 2).click()
    page.cell(2, 5).click()
    page.shows("#book", "Book for 8 SU")
    page.picture("narrow")
    page.click("#book")
    page.shows("#done", "You have booking")
    equal([(one["start"], one["end"]) for one in gpuresv("alice", "list")], [(utc(2, 2), utc(2, 6))])
    page.press("Close")

    job = submit("alice", "--gres=gpu:large:2", "--time-min=1", "-t", "60", "-J", "train")
    await_state(job, "RUNNING")
    waiting = submit("alice", "--gres=gpu:large:1", "-t", "5")
    page.open("jobs")
    page.shows("#jobs-list", waiting, "waiting", "at risk")
    page.shows("#risk", f"Job {job} may be stopped")
    page.picture("narrow-jobs")
    run("alice", "scancel", waiting)
    page.press(f"Extend job {job}")
    page.type("#by", "30m")
    page.confirm("Extend for up to 1 SU")
    page.shows("#done", f"Job {job} is guaranteed until")
    eventually(lambda: not page.find("#risk").is_displayed(), "the end of the warning")
    for view in ("reservations", "balance"):
        page.open(view)
        page.picture(f"narrow-{view}")


def manager(page: Page) -> None:
    markup = '<img src=x onerror="alert(1)"><b>\'&amp;'
    booking = gpuresv("bob", "book", "--class", "large", "--start", "now+1hour", "--duration", "4h", "--name", markup)["id"]
    late = gpuresv("bob", "book", "--class", "large", "--duration", "4h")["id"]
    assert gpuresv("bob", "cancel", str(late))["penalty"] > 0
    await_state(submit("bob", "--gres=gpu:medium:1", "-t", "5", "-J", markup), "RUNNING")

    page.log_in("carol")
    assert not page.find("#workspace-link").is_displayed()
    page.open("reservations")
    page.shows("#reservations-list", "You have none", markup)
    equal([one.text for one in page.driver.find_elements(By.CSS_SELECTOR, "#reservations-list button")], ["Adopt"])
    page.press(f"Adopt booking {booking}")
    page.confirm("Adopt for 4 SU")
    page.shows("#done", "is yours")

    page.log_in("alice")
    equal(page.find("#reservations-list").get_attribute("textContent"), "")
    page.open("workspace")
    page.click("#managed-past")
    page.shows("#workspace-report", "SU left", "carol", "cancelled", "guaranteed")
    equal(page.find("#workspace-report").text.count(markup), 2)
    equal(page.driver.find_elements(By.CSS_SELECTOR, "main img"), [])
    page.picture("workspace")
    page.press(f"Waive booking {late}")
    page.confirm("Waive")
    page.shows("#done", "now costs")
    equal(gpuresv("bob", "show", str(late))["penalty"], 0)
    page.press(f"Cancel booking {booking}")
    page.confirm("Cancel booking")
    page.shows("#done", "Cancelled")
    equal(gpuresv("carol", "show", str(booking))["state"], "cancelled")


def proxy(page: Page) -> None:
    """The browser adds to every request what a sign-on proxy would."""
    with open("secret", encoding="ascii") as secret:
        headers = {"Gpuresv-Proxy-Secret": secret.read().strip(), "X-Forwarded-User": "carol"}
    page.driver.execute_cdp_cmd("Network.enable", {})
    page.driver.execute_cdp_cmd("Network.setExtraHTTPHeaders", {"headers": headers})
    page.driver.get("https://sandbox:6822/")
    page.shows("#user", "carol")
    assert not page.find("#log-out").is_displayed()
    page.drag((1, 9), (1, 10))
    page.click("#book")
    page.shows("#done", "You have booking 1")

    # The sign-on changes under the open page.
    page.driver.execute_cdp_cmd("Network.setExtraHTTPHeaders", {"headers": {**headers, "X-Forwarded-User": "bob"}})
    page.driver.execute_script("location.hash = '#jobs'")
    page.shows("#logged-out", "now logged in as 'bob'")
    page.driver.execute_cdp_cmd("Network.setExtraHTTPHeaders", {"headers": headers})

    # Another site, in the same browser, tries to cancel it.
    page.driver.get("http://localhost:8000/")
    outcomes = page.driver.execute_async_script("""
        const url = "https://sandbox:6822/api/v1/reservations/1/cancel";
        Promise.allSettled([
            fetch(url, {method: "POST", mode: "no-cors", credentials: "include", body: "{}"}),
            fetch(url, {method: "POST", headers: {"Gpuresv-Page": "1"}, body: "{}"}),
        ]).then((all) => arguments[0](all.map((one) => one.status)));""")
    equal(outcomes, ["rejected", "rejected"])
    equal(gpuresv("carol", "show", "1")["state"], "upcoming")
    assert any("CORS" in entry["message"] for entry in page.errors())


def refusals(page: Page) -> None:
    """The daemon refuses the calls that the browser gives an unknown argument."""
    def spoil(calls: str) -> None:
        page.driver.execute_script("""
            const [real, calls] = [fetch, new RegExp(arguments[0])];
            fetch = (url, options) => real(calls.test(url) ? url.replace("?", "?spoilt&") : url, options);""", calls)

    page.log_in("alice")
    spoil("balance|usage")
    page.click("summary")
    page.type("[name=name]", "lecture")
    assert not page.find("#last-day").is_enabled()
    page.find("[name=repeat]").send_keys("daily")
    page.drag((1, 9), (1, 10))
    page.shows("#quote", "the last day of the series")
    page.find("#last-day").send_keys(f"{datetime.now() + timedelta(days=3):%m%d%Y}")
    page.shows("#quote", "6 SU", "3 times")
    page.picture("series")
    page.click("[name=team]")
    page.type("[name=gpus]", "4")
    page.type("#per-user", "1")
    page.shows("#book", "Book for 24 SU")
    page.click("#book")
    page.shows("#done", "sbatch --reservation=lecture --gpus=medium:1 job.sh")
    page.open("balance")
    page.shows("#balance-view", "There is no argument 'spoilt'")
    page.open("workspace")
    page.shows("#workspace-report", "There is no argument 'spoilt'", "lecture", "booking 3")
    assert not page.find("#trouble").is_displayed()
    page.press("Cancel booking 1")
    page.shows("#dialog-preview", "it would cost")
    before, checking = page.driver.execute_script("""
        const top = () => arguments[0].getBoundingClientRect().top;
        const before = top();
        arguments[0].dispatchEvent(new Event("input", {bubbles: true}));
        return [before, top()];""", page.find("#dialog input"))
    equal(checking, before)
    page.click("#dialog input")
    page.confirm("Cancel 3 bookings")
    page.shows("#done", "Cancelled 3 bookings")
    equal(gpuresv("alice", "list"), [])


def set_rate(rate: int) -> None:
    settings = Path("/etc/slurm/gpuresv.toml")
    settings.write_text(f"{settings.read_text().split('[class.')[0]}[class.medium]\nrate = {rate}\n", encoding="ascii")
    subprocess.run(["sandbox-ctl", "reload", "gpuresvd"], check=True)
    eventually(lambda: gpuresv("alice", "avail", "--class", "medium")[0]["rate"] == rate, f"the rate {rate}")


def prices(page: Page) -> None:
    def costs() -> list[float]:
        return [one["cost"] for one in gpuresv("root", "list")]

    job = submit("alice", "--gres=gpu:medium:1", "--time-min=5", "-t", "5:00:00")
    page.log_in("alice")
    page.drag((2, 9), (2, 14))
    page.shows("#book", "Book for 6 SU")
    await_state(job, "RUNNING")
    set_rate(6)
    page.click("#book")
    page.shows("#quote", "Nothing was done, because the price has risen", "36 SU")
    equal(len(costs()), 1)
    page.click("#book")
    page.shows("#done", "You have booking")

    page.open("jobs")
    page.press(f"Extend job {job}")
    page.shows("#dialog-confirm", "Extend for up to 6 SU")
    set_rate(8)
    page.click("#dialog-confirm")
    page.shows("#dialog-preview", "the price has risen")
    page.confirm("Extend for up to 8 SU")
    page.shows("#done", "is guaranteed until")
    equal(costs()[1:], [36, 8])

    booking = str(gpuresv("bob", "book", "--class", "medium", "--start", utc(3, 9), "--duration", "1h")["id"])
    page.open("reservations")
    page.press(f"Adopt booking {booking}")
    page.shows("#dialog-confirm", "Adopt for 8 SU")
    gpuresv("bob", "extend", booking, "--by", "4h")
    page.click("#dialog-confirm")
    page.shows("#dialog-confirm", "Adopt for 40 SU")
    equal(gpuresv("root", "show", booking)["user"], "bob")
    page.click("#dialog-confirm")
    page.shows("#done", "is yours")


def series(page: Page) -> None:
    gpuresv("alice", "book", "--class", "medium", "--start", "now+1hour", "--duration", "1h", "--repeat", "daily", "--until", utc(3, 12)[:10])
    last = len(gpuresv("alice", "list"))
    waiting = submit("alice", "--gres=gpu:medium:1", "-t", "5", f"--reservation={last}")
    page.log_in("alice")
    page.open("reservations")
    page.press(f"Cancel booking {last - 1}")
    page.click("#dialog input")
    dates = [datetime.fromisoformat(one["start"]).astimezone().strftime("%a %-d %b") for one in gpuresv("alice", "list")[-2:]]
    page.shows("#dialog-preview", *dates, f"These waiting jobs lose their booking: {waiting}")
    page.picture("cancel-series")
    page.confirm("Cancel 2 bookings")
    page.shows("#done", "Cancelled 2 bookings", waiting)
    equal([one["id"] for one in gpuresv("alice", "list")], list(range(1, last - 1)))

    # This penalty rises with every second, and one press is enough all the same.
    booking = gpuresv("alice", "book", "--class", "large", "--start", "now+1430minutes", "--duration", "8h")["id"]
    page.open("book")
    page.open("reservations")
    page.press(f"Cancel booking {booking}")
    page.shows("#dialog-preview", "The penalty grows while you wait")
    shown = gpuresv("alice", "cancel", str(booking), "--dry-run")["price"]
    eventually(lambda: gpuresv("alice", "cancel", str(booking), "--dry-run")["price"] > shown, "a higher penalty")
    page.click("#dialog-confirm")
    page.shows("#done", f"Cancelled booking {booking}")


def presses(page: Page) -> None:
    page.log_in("alice")
    page.spoil_answers()
    page.click("summary")
    page.type("[name=name]", "lecture")
    page.find("[name=repeat]").send_keys("weekly")
    page.find("#last-day").send_keys(f"{datetime.now() + timedelta(days=8):%m%d%Y}")
    page.click("[name=team]")
    page.click("[name=keep]")
    page.click("summary")
    page.drag((1, 9), (1, 10))
    page.shows("#quote", "2 times", "named lecture · for the team · kept while idle")
    page.driver.execute_script("held = true")
    page.click("#book")
    page.type("[name=name]", "edited")
    page.shows("#quote", "One moment")
    assert not page.find("#book").is_enabled()
    page.driver.execute_script("held = false")
    page.shows("#done", "You have lecture")

    page.driver.execute_script("lost = true")
    page.drag((2, 9), (2, 9))
    page.click("#book")
    page.shows("#quote", "may have been made", "press again")
    page.driver.execute_script("lost = false")
    page.click("#book")
    page.shows("#done", "You have booking 3", "was not done again")
    equal([(one["name"], one["series"], one["team"], one["keep"]) for one in gpuresv("alice", "list")[2:]], [(None, None, False, False)])

    page.driver.execute_script("lost = true")
    page.open("reservations")
    page.press("Extend booking 3")
    page.confirm("Extend for 1 SU")
    page.shows("#dialog-preview", "may have been made")
    for action in ("kill", "start"):
        subprocess.run(["sandbox-ctl", action, "gpuresvd"], check=True)
    page.driver.refresh()
    page.shows("#logged-out", "This login has ended")
    page.log_in("alice")
    page.open("reservations")
    page.press("Extend booking 3")
    page.type("#by", "2h")
    page.confirm("Extend for 2 SU")
    page.shows("#dialog-preview", "was made after all. This one has not been made")
    equal(gpuresv("alice", "show", "3")["cost"], 2)


def tabs(page: Page) -> None:
    page.log_in("alice")
    first = page.driver.current_window_handle
    page.driver.switch_to.new_window("tab")
    page.log_in("bob")
    page.driver.switch_to.window(first)
    page.shows("#logged-out", "now logged in as 'bob'")
    page.press("Go on as that user")
    page.shows("#user", "bob")

    # The daemon itself refuses, in case the tab has not heard of the new login. A tab hears nothing of its own writes.
    page.drag((1, 9), (1, 10))
    page.shows("#book", "Book for 2 SU")
    page.driver.execute_async_script("""
        const [link, done] = arguments;
        fetch("api/v1/login", {method: "POST", body: JSON.stringify({link})}).then((answer) => answer.json()).then(({token}) => {
            localStorage.setItem("gpuresv-login", token);
            done(document.getElementById("book").click());
        });""", gpuresv("carol", "web")["url"].split("=")[1])
    page.shows("#logged-out", "now logged in as 'carol'", "Nothing was done")
    equal(gpuresv("root", "list"), [])

    page.press("Go on as that user")
    page.shows("#user", "carol")
    page.driver.execute_script("fetch = () => Promise.reject(new TypeError('down'))")
    page.click("#log-out")
    page.shows("#logged-out", "This browser is logged out", "gpuresv web --logout")
    page.driver.refresh()
    page.shows("#logged-out", "Log in from the cluster")


def standby(page: Page) -> None:
    page.log_in("alice")
    page.shows("#mode", "only observes")
    gpuresv("root", "admin", "disable")
    page.open("jobs")
    page.shows("#mode", "is turned off")


def clock_change(page: Page) -> None:
    """The cluster's zone is Los Angeles."""
    page.log_in("alice")
    readings = page.driver.execute_async_script("""
        const [year, done] = [new Date().getUTCFullYear() + 1, arguments[0]];
        import("./clock.js").then(({instantOf, spanText}) => {
            const sunday = (month, nth) => 1 + (7 - new Date(Date.UTC(year, month, 1)).getUTCDay()) % 7 + 7 * nth;
            const hours = (month, nth, from, to) => {
                const [start, end] = [from, to].map((hour) => instantOf(Date.UTC(year, month, sunday(month, nth), hour) / 1000));
                return [(end - start) / 3600, spanText({start, end}).match(/\\d\\d:\\d\\d|P[SD]T/g).join(" ")];
            };
            done([hours(2, 1, 2, 3), hours(2, 1, 1, 4), hours(10, 0, 1, 2), hours(10, 0, 2, 3)]);
        });""")
    equal(readings, [[0, "03:00 03:00 PDT"], [2, "01:00 PST 04:00 PDT"], [2, "01:00 PDT 02:00 PST"], [1, "02:00 03:00 PST"]])


stories = (mouse, keyboard, phone, manager, proxy, refusals, prices, series, presses, tabs, standby, clock_change)
story = {story.__name__: story for story in stories}[sys.argv[1]]
browser = Page(phone=story is phone)
try:
    story(browser)
    equal(browser.errors(), [])
except Exception as error:
    error.add_note(f"The page shows {browser.find('body').text[-1500:]!r}, and has logged {browser.errors()}")
    raise
finally:
    browser.driver.quit()

"""The dashboard in headless Chromium."""

import re
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support import needs
from tests.support.daemon import message
from tests.support.web import CHECK_TOKEN, TOKEN

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
MARKUP = "<img src=x onerror=alert(1)><script>document.title='taken'</script><b>bold</b>"
expect.set_options(timeout=20_000)


@contextmanager
def opened(api, **options):
    """The page, which must raise no error, break no policy and ask nothing of another host."""
    faults = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs.program("chromium"), args=FLAGS)
        page = browser.new_page(**options)
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on("request", lambda sent: sent.url.startswith(api.url) or faults.append(sent.url))
        page.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        page.goto(api.url)
        yield page
        browser.close()
    assert faults == []


def sign_in(page, token=TOKEN):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")


def test_signing_in_and_the_empty_state(api):
    with opened(api) as page:
        sign_in(page, "wrong")
        expect(page.locator("#sign-in-error")).to_contain_text("not the token")
        sign_in(page, CHECK_TOKEN)
        expect(page.locator("#sign-in-error")).to_contain_text("may only check")
        sign_in(page)
        expect(page.locator("#trained")).to_contain_text("10 more spam and 10 more ham")
        expect(page.locator("#next")).to_contain_text("spamd learn --spam")
        page.reload()
        expect(page.locator("#working")).to_contain_text("Waiting for mail")
        api.spamd.stop()
        expect(page.locator("#working")).to_contain_text("Not answering")
        api.spamd.start()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Token")).to_be_visible()
        assert page.evaluate("() => sessionStorage.length") == 0


def test_correcting_a_verdict_changes_the_figures(api):
    api.train()
    for label, number in [("ham", 1), ("ham", 2), ("ham", 3), ("spam", 1)]:
        api.post("check", message(label, number))
    with opened(api) as page:
        sign_in(page)
        expect(page.locator("#right")).to_contain_text("No corrections")
        expect(page.locator("#histogram .threshold.spam")).to_have_text("spam 5")
        expect(page.locator("#timeline .legend")).to_contain_text(re.compile("3 ham.*1 spam"))
        page.get_by_label("Search recent verdicts").fill("example.net")
        expect(page.locator("#mail li")).to_have_count(1)
        page.locator("#mail").get_by_role("button", name="This is ham").press("Enter")
        expect(page.locator("#mail").get_by_role("button", name="Taught ham")).to_be_focused()
        expect(page.locator("#right")).to_contain_text("False positives25%")
        expect(page.locator("#trained")).to_contain_text("Ham lessons31")
        page.locator("#latest").get_by_role("button").first.click()
        expect(page.locator("#trained")).to_contain_text("Ham lessons30")
        expect(page.locator("#right")).to_contain_text("No corrections")

        page.get_by_label("Look up a word").fill("casino")
        expect(page.locator("#word-list th").first).to_have_text("Word")
        expect(page.locator("#word-list")).to_contain_text("casino")
        api.post("learn", message("spam", 9), label="ham", by="first")
        page.get_by_role("button", name="Undo… lessons by first").click()
        page.get_by_role("button", name="Take back 1 lesson").click()
        expect(page.locator("#teachers li")).to_have_count(1)
    assert api.get("stats")["learned"] == {"spam": 30, "ham": 30}


def test_explaining_a_pasted_and_a_dropped_message(api):
    with opened(api.train()) as page:
        sign_in(page)
        page.get_by_label("Message", exact=True).fill("Casino zebra agenda")
        page.get_by_role("button", name="Explain").click()
        expect(page.locator(".reading mark.spam")).to_have_text(["Casino"])
        expect(page.locator(".reading mark.ham")).to_have_text(["agenda"])

        mail = b"Subject: hi\r\nContent-Type: text/plain; charset=latin1\r\n\r\ncaf\xe9 jackpot\r\n"
        carried = page.evaluate_handle(
            """(bytes) => {
                const carried = new DataTransfer();
                carried.items.add(new File([new Uint8Array(bytes)], "saved.eml"));
                return carried;
            }""",
            list(mail),
        )
        page.dispatch_event("#message", "drop", {"dataTransfer": carried})
        expect(page.locator(".reading")).to_have_text("café jackpot")
        page.locator("#explanation").get_by_role("button", name="This is spam").click()
        expect(page.locator(".reading mark.spam").first).to_have_text("café")
    assert api.post("learn", mail, label="spam") == {"outcome": "known"}


def test_markup_from_mail_stays_text_and_fits_a_phone(api):
    mail = f"From: {'x' * 150}@example.com\nSubject: {MARKUP}\n\n{MARKUP} {'y' * 300}\n"
    api.train().post("check", mail.encode())
    api.post("learn", mail.encode(), label="spam", by=f"x{MARKUP}x")
    with opened(api, viewport={"width": 360, "height": 740}, color_scheme="dark") as page:
        sign_in(page)
        expect(page.locator("#mail")).to_contain_text(MARKUP)
        expect(page.locator("#teachers")).to_contain_text(MARKUP)
        page.get_by_label("Message", exact=True).fill(mail)
        page.get_by_role("button", name="Explain").click()
        expect(page.locator(".reading")).to_contain_text(MARKUP)
        expect(page.locator("main img, main script, main b:text('bold')")).to_have_count(0)
        assert page.title() == "spamd"
        assert page.evaluate("() => document.documentElement.scrollWidth") == 360

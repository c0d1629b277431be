"""The dashboard in Chromium, with a real OpenID provider and a real mail server."""

import email
import email.policy
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
from aiosmtpd.controller import Controller
from playwright.sync_api import Browser, Page, expect, sync_playwright

from conftest import FT, Host

SPITE = '<img src=x onerror="document.title=1">'


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """It reaches only loopback, and may break no content security policy of ours."""
    page, faults = browser.new_page(), []
    page.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda route: route.abort())
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda said: faults.append(said.text) if "Content Security Policy" in said.text else None)
    page.set_default_timeout(15_000)
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def letters(host: Host) -> Iterator[list[str]]:
    """Turns accounts on. Has what is mailed to the operator."""
    letters: list[str] = []

    class Inbox:
        async def handle_DATA(self, server, session, envelope):
            letters.append(email.message_from_bytes(envelope.content, policy=email.policy.default).get_content())
            return "250 OK"

    mail, port = Controller(Inbox(), hostname="127.0.0.1", port=free_port()), free_port()
    (host.home / "ft.toml").write_text(
        f"[accounts.providers.acme]\nissuer = 'http://127.0.0.1:{port}'\nclient_id = 'firetrident'\nsecret_env = 'SECRET'\n"
        "[accounts.mail]\nurl_env = 'MAIL'\nfrom = 'ft@example.test'\nto = 'operator@example.test'\n"
    )
    command = [
        "node",
        str(Path(__file__).with_name("openid_provider.ts")),
        str(port),
        f"{host.url}/account/callback/acme",
    ]
    with subprocess.Popen(command, env=host.env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as provider:
        try:
            assert provider.stdout and b"ready\n" in provider.stdout
            mail.start()
            host.kill()
            host.start("--config", "ft.toml", SECRET="dummy-secret", MAIL=f"smtp://127.0.0.1:{mail.port}")
            yield letters
            mail.stop()
        finally:
            provider.terminate()


def sign_in_with_provider(page: Page, host: Host, name: str) -> None:
    page.goto(host.url)
    page.get_by_role("link", name="Continue with acme").click()
    page.locator("[name=login]").fill(name)
    page.locator("[name=password]").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()


def push(host: Host, files: dict[str, str], message: str, *options: str) -> str:
    for name, text in files.items():
        (host.home / "source" / name).write_text(text)
    host.run("git", "add", ".", cwd="source")
    host.run("git", "commit", "--message", message, cwd="source")
    return host.attempt("git", "push", *(f"-o{it}" for it in options), "origin", "HEAD:main", cwd="source").stderr


def go(page: Page, tab: str) -> None:
    page.locator("nav.tabs").get_by_role("link", name=tab).click()


def test_a_person_signs_in_adds_an_intent_watches_a_landing_approves_a_change_and_reads_why(host, letters, page):
    sign_in_with_provider(page, host, "ola")
    page.get_by_label("Invite code").fill("fti_wrong")
    page.get_by_role("button", name="Open my account").click()
    expect(page.get_by_role("alert")).to_contain_text("wrong, used up or expired")
    expect(page.get_by_label("Invite code")).to_have_value("fti_wrong")
    page.get_by_label("Invite code").fill(host.run(FT, "invite"))
    page.get_by_role("button", name="Open my account").click()
    page.get_by_label("Name").fill("shop")
    page.get_by_label("Preset").select_option("local")
    page.get_by_role("button", name="Create colony").click()

    go(page, "Access")
    page.get_by_text("Create a token").click()
    page.get_by_label("Name, as lineage").first.fill("al")
    page.get_by_label("Role").first.select_option("owner")
    page.get_by_role("button", name="Create token").click()
    expect(page.get_by_text("It lasts until")).to_be_visible()
    remote = f"{host.url}/git/shop.git".replace("://", f"://al:{page.locator('pre').inner_text()}@")
    host.run("git", "remote", "add", "origin", remote, cwd="source")
    host.run("git", "push", "origin", "main", cwd="source")
    go(page, "Policy")
    page.locator("summary", has_text="review").click()
    page.get_by_label("review.protected_paths").fill('["price.py"]')
    page.get_by_role("button", name="Save policy").click()
    expect(page.get_by_text("Changed 1 key.")).to_be_visible()

    go(page, "Intents")
    page.get_by_text("Add an intent").click()
    page.get_by_label("Title").fill("Raise the price")
    page.get_by_label("Why").fill("Paper costs more.")
    page.get_by_role("button", name="Add intent").click()
    expect(page.get_by_text("Added i1.")).to_be_visible()

    go(page, "Overview")
    expect(page.get_by_text("Nothing needs you")).to_be_visible()
    assert "landed" in push(host, {"a.txt": "two\n"}, SPITE)
    expect(page.get_by_role("link", name=SPITE)).to_be_visible()
    assert "waiting" in push(host, {"price.py": "PRICE = 12\n"}, "Raise the price", "intent=i1")
    page.get_by_role("link", name="1 change to review").click()
    page.get_by_role("link", name="Raise the price").click()
    page.wait_for_load_state()
    page.keyboard.press("a")
    expect(page.get_by_text("p2: landed")).to_be_visible()

    go(page, "Code")
    page.get_by_role("link", name="price.py").click()
    expect(page.locator(".written-by")).to_contain_text("p2 Raise the price")
    page.get_by_role("link", name="1", exact=True).click()
    expect(page.locator(".why")).to_contain_text("Paper costs more.")
    expect(page.locator(".why")).to_contain_text("approved by ola@acme, verified by acme")
    page.locator(".why h3 a").click()
    host.run("git", "clone", remote, "check")
    *_, digest, trailer = host.run("sh", "-ec", page.locator(".copyable pre").inner_text(), cwd="check").splitlines()
    assert digest[:64] in trailer


def test_a_request_is_approved_from_the_link_in_the_operators_mail(host, letters, browser, page):
    sign_in_with_provider(page, host, "pia")
    page.get_by_label("What would you use it for?").fill(SPITE)
    page.get_by_role("button", name="Ask for an account").click()
    expect(page.get_by_text("You have asked for an account")).to_be_visible()
    deadline = time.monotonic() + 15
    while not letters and time.monotonic() < deadline:
        time.sleep(0.05)
    with browser.new_page() as operator:
        operator.goto(letters[0].split()[-1])
        expect(operator.get_by_text(SPITE)).to_be_visible()
        operator.get_by_role("button", name="Approve").click()
        expect(operator.get_by_text("admitted")).to_be_visible()
    page.goto(host.url)
    expect(page.get_by_role("button", name="Create colony")).to_be_visible()


def test_a_change_goes_back_by_keyboard_with_a_line_comment_and_the_map_replays_it(host, page):
    host.run("git", "remote", "add", "origin", host.git_url, cwd="source")
    host.run(FT, "policy", "demo", "--protect", "a.txt")
    push(host, {"a.txt": f"one\n{SPITE}\n"}, "Say more")
    page.goto(host.run(FT, "open", "demo"))
    page.goto(f"{host.url}/colonies/demo/review/p1")
    page.get_by_title("Comment on this line").nth(1).click()
    page.keyboard.type("Not a word")
    page.keyboard.press("Escape")
    page.keyboard.press("r")
    page.keyboard.type("Plain text, please")
    page.keyboard.press("Enter")
    expect(page.get_by_text("p1: returned")).to_be_visible()
    assert "a.txt:2: Not a word" in host.call("inbox", {"proposalId": "p1"})["reason"]["detail"]

    go(page, "Map")
    expect(page.locator(".marks .need")).to_have_count(1)
    assert host.call("take")["intent"]
    expect(page.locator(".marks .claim")).to_contain_text("al")
    page.get_by_label("Moment").fill("1")
    expect(page.locator(".marks g")).to_have_count(0)
    page.get_by_role("button", name="Replay").click()
    expect(page.locator(".marks .claim")).to_contain_text("al")

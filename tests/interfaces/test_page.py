"""The page, in Chromium, against a real server process."""

import shutil
from pathlib import Path

import pytest

import vevo2
from serving import serving
from support import SENTENCES, VOICES, seeded, transcript_of

RECORDING, WORDS = VOICES / "john_2.wav", transcript_of("john_2")
KEY = "sesame"

# The heights of the bars that are drawn.
BARS = """canvas => {
  const {width, height} = canvas, heights = new Array(width).fill(0);
  const pixels = canvas.getContext("2d").getImageData(0, 0, width, height).data;
  for (let i = 0; i < width * height; i++) if (pixels[4 * i + 3]) heights[i % width]++;
  return heights;
}"""
DROPPED = """bytes => {
  const transfer = new DataTransfer();
  transfer.items.add(new File([new Uint8Array(bytes)], "<b>dropped</b>.wav"));
  return transfer;
}"""
PATIENCE = 120_000  # milliseconds

pytestmark = pytest.mark.browser


def expect(locator):
    from playwright import sync_api  # not at the top, since the quick set collects this file too

    sync_api.expect.set_options(timeout=PATIENCE)
    return sync_api.expect(locator)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "these tests need chromium on PATH"
    microphone = [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={RECORDING}",
    ]
    offline = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=microphone + offline)


@pytest.fixture(scope="module")
def server():
    with serving(VEVO2_API_KEY=KEY) as running:
        yield running


@pytest.fixture
def page(browser, server):
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE)
        page, faults, urls = context.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda m: "Content Security" in m.text and faults.append(m.text))
        page.on("request", lambda request: urls.append(request.url.removeprefix("blob:")))
        page.goto(server.url)
        expect(page.get_by_role("alert")).to_have_text("The API key is missing or wrong")
        page.get_by_label("API key").fill(KEY)
        press(page, "Connect")
        expect(page.get_by_label("Voice", exact=True)).to_have_value("ljspeech")
        page.get_by_text("Options").click()
        page.get_by_label("Quality").select_option("fast")
        page.get_by_label("Steps").fill("2")
        page.get_by_label("Seed").fill("3")
        yield page
        assert faults == []
        assert all(url.startswith(server.url) for url in urls)


FAST = {"options": seeded(3), "quality": "fast", "steps": 2}


def press(place, name):
    place.get_by_role("button", name=name, exact=True).click()


def upload(page, picker, file=RECORDING):
    with page.expect_file_chooser() as chooser:
        press(page.locator(picker), "Upload")
    chooser.value.set_files(file)


def generated(page):
    press(page, "Generate")
    expect(page.get_by_role("button", name="Generate")).to_be_enabled()
    assert not page.get_by_role("alert").all_inner_texts()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    return Path(download.value.path()).read_bytes()


def test_speak_play_and_download(page, mini):
    page.get_by_label("Text").fill("Hello there.")
    page.get_by_label("Voice", exact=True).select_option("john")
    page.get_by_label("Format").select_option("mp3")
    assert generated(page) == mini.synthesize_stream("Hello there.", "john", **FAST).encoded(".mp3")
    assert page.get_by_role("link").get_attribute("download") == "synthesize-3.mp3"
    assert len(set(page.locator("canvas").evaluate(BARS))) > 10
    played = "p => new Promise(done => { p.onended = () => done(p.currentTime); p.play(); })"
    assert page.locator("#player").evaluate(played) > 0.5


def test_convert_a_dropped_file(page, mini):
    page.get_by_label("Text").fill("Not the source's words.")
    page.get_by_label("Convert").check()
    transfer = page.evaluate_handle(DROPPED, list(RECORDING.read_bytes()))
    page.locator("#source .picker").dispatch_event("drop", {"dataTransfer": transfer})
    expect(page.locator("#source .picker")).to_contain_text("<b>dropped</b>.wav")
    page.get_by_label("Pitch shift").fill("2")
    assert generated(page) == mini.convert_stream(RECORDING, pitch_shift=2, **FAST).encoded()


def test_edit_restyle_and_sing(page, mini):
    page.get_by_label("Edit").check()
    upload(page, "#source .picker")
    expect(page.get_by_label("Replace")).to_have_js_property("tagName", "TEXTAREA")
    page.get_by_label("What it says now").fill(WORDS)
    page.get_by_label("What it should say").fill(WORDS)
    edited = mini.edit(RECORDING, WORDS, source_text=WORDS, **FAST)
    assert generated(page) == edited.as_stream().encoded()
    page.get_by_label("Restyle").check()
    page.get_by_label("Its words").fill(WORDS)
    page.get_by_label("Style", exact=True).select_option("ljspeech")
    restyled = mini.restyle(RECORDING, "ljspeech", text=WORDS, **FAST)
    assert generated(page) == restyled.as_stream().encoded()
    page.get_by_label("Sing").check()
    page.get_by_label("Lyrics").fill(WORDS)
    upload(page, "#melody .picker")
    page.get_by_label("Style", exact=True).select_option("john")
    page.get_by_label("Temperature").fill("0,9")
    sung = mini.sing(WORDS, RECORDING, style="john", temperature=0.9, **FAST)
    assert generated(page) == sung.as_stream().encoded()


def test_upload_save_and_remove_a_voice(page, mini):
    expected = mini.synthesize_stream("Hello.", vevo2.Voice(RECORDING, WORDS), **FAST).encoded()
    page.get_by_label("Text").fill("Hello.")
    upload(page, "#voice-field .picker")
    page.locator("#voice-field").get_by_label("What the sample says").fill(WORDS)
    assert generated(page) == expected
    page.locator("#voice-field").get_by_label("Keep it as").fill("My voice")
    press(page, "Save voice")
    expect(page.locator("#voice")).to_have_value("My voice")
    assert generated(page) == expected
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Remove")
    expect(page.locator("#voice option")).to_have_text(["john", "ljspeech", "New: john_2.wav"])


def test_a_damaged_voice_is_marked_and_the_servers_folder_is_never_shown(page, server):
    folder = server.log.parent
    (folder / "Dr. Smith.voice").write_bytes(b"")
    page.reload()
    page.get_by_label("API key").fill(KEY)
    press(page, "Connect")
    page.get_by_label("Voice", exact=True).select_option(label="Dr. Smith (damaged)")
    page.get_by_label("Text").fill("Hello.")
    press(page, "Generate")
    expect(page.get_by_role("alert")).to_contain_text("Dr. Smith is not a whole saved voice")
    assert str(folder) not in page.get_by_role("alert").inner_text()
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Remove")
    expect(page.locator("#voice option")).to_have_text(["john", "ljspeech"])


def test_record_a_voice(page):
    page.get_by_label("Text").fill("Hello.")
    press(page.locator("#voice-field .picker"), "Record")
    expect(page.get_by_role("alert")).to_contain_text("The microphone cannot be used")
    page.context.grant_permissions(["microphone"])
    press(page.locator("#voice-field .picker"), "Record")
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    page.wait_for_timeout(2000)
    press(page, "Stop")
    expect(page.locator("#voice option:checked")).to_have_text("New: Your recording")
    assert len(generated(page)) > 20_000


def test_progress_and_cancel(page, server):
    page.get_by_label("Text").fill(" ".join(SENTENCES * 40))
    press(page, "Generate")
    expect(page.locator("#stage")).to_contain_text("part 2 of")
    expect(page.get_by_role("progressbar")).to_be_visible()
    press(page, "Cancel")
    server.wait_for_requests(0)
    expect(page.get_by_role("button", name="Generate")).to_be_enabled()
    expect(page.locator("#result")).to_be_hidden()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_errors_are_in_words(page):
    def expect_error(words):
        press(page, "Generate")
        expect(page.get_by_role("alert")).to_contain_text(words)

    expect_error("Fill in “Text”")
    page.get_by_label("Convert").check()
    expect_error("Drop, upload or record the source")
    upload(page, "#source .picker", {"name": "a.wav", "mimeType": "audio/wav", "buffer": b"words"})
    expect_error("The source is not audio")
    page.get_by_label("Seed").fill("<img src=x>")
    expect_error("not '<img src=x>'")
    page.context.set_offline(True)
    expect_error("The server cannot be reached")


def test_it_fits_a_narrow_screen(page):
    page.set_viewport_size({"width": 320, "height": 640})
    upload(
        page,
        "#voice-field .picker",
        {"name": "a" * 200, "mimeType": "audio/wav", "buffer": b"words"},
    )
    for task in page.get_by_role("radio").all():
        task.check()
        assert page.evaluate("document.documentElement.scrollWidth") == 320

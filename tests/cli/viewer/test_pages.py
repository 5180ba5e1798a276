"""The viewer's pages in Chromium, against real servers."""

import re
import signal

import numpy as np
import pytest
from playwright.sync_api import expect

from keepsight_client import Client, Detection, Origin
from tests.cli.tracking import follows_the_target, read_rows
from tests.cli.viewer.pages import (
    PHONE,
    drag,
    drag_finger,
    expect_frame,
    on_screen,
    picture,
    pixels_of,
    row_of,
    session_url,
    sign_in,
)
from tests.client.cameras import PASSWORD, RtspCamera
from tests.client.footage import (
    BOXES,
    JPEGS,
    PICTURES,
    is_on_target,
    read_video,
    write_folder,
    write_video,
)
from tests.support.browser import PUBLIC_NAME, ViewerProcess, set_hidden
from tests.support.certificates import make_certificates
from tests.support.servers import wait_until

MARKUP = "<img src=x onerror=alert(1)>"
FIRST_TARGET_COLOUR = 209, 248, 129  # blue, green, red


def send(session, indices):
    return [session.track(JPEGS[index], time=index / 25) for index in indices][-1]


def painted_share_of_bottom_edge(page, box):
    pixels = pixels_of(picture(page))[..., :3]
    bounds = picture(page).bounding_box()
    corners = [on_screen(page, x, box.y + box.height) for x in (box.x, box.x + box.width)]
    (left, bottom), (right, _) = np.subtract(corners, (bounds["x"], bounds["y"])).astype(int)
    strip = pixels[bottom - 2 : bottom + 3, left:right].astype(int)
    return (np.abs(strip - FIRST_TARGET_COLOUR).max(axis=2) < 12).any(axis=0).mean()


def test_a_box_belongs_to_the_frame_that_was_held_while_it_was_drawn(viewer, session, open_page):
    send(session, range(3))
    page = open_page(session_url(viewer, session.id))
    expect_frame(page, 2)

    def camera_goes_on():
        send(session, range(3, 25))
        page.wait_for_timeout(500)
        expect_frame(page, 2)

    drag(page, BOXES[2], meanwhile=camera_goes_on)
    expect_frame(page, 24)
    reply = send(session, range(25, 30))

    assert is_on_target(reply.targets["target-1"].box, 29)
    expect(row_of(page, "target-1")).to_contain_text(re.compile(r"Seen\s*\d+%"))
    expect(page.locator(".events")).to_contain_text("target-1 started")


def test_a_seen_box_is_solid_on_its_own_frame_and_an_unseen_one_dashed(viewer, session, open_page):
    session.add("car", BOXES[0])
    box = send(session, range(20)).targets["car"].box
    page = open_page(session_url(viewer, session.id))
    expect_frame(page, 19)
    expect(page.get_by_text("The camera has stalled")).to_be_visible()
    assert painted_share_of_bottom_edge(page, box) > 0.95

    covered = PICTURES[20].copy()
    covered[60:180] = 90
    replies = [session.track(covered, time=index / 25) for index in range(20, 26)]
    expect_frame(page, 25)

    assert replies[-1].targets["car"].occluded
    assert 0.3 < painted_share_of_bottom_edge(page, replies[-1].targets["car"].box) < 0.8
    expect(row_of(page, "car")).to_contain_text(re.compile("Hidden|Lost"))


def test_a_finger_draws_on_a_rotated_camera_on_a_phone(viewer, ann, open_page):
    session = ann.session(rotation=90)
    session.track(JPEGS[0])
    upright = 100, 40, 40, 40
    page = open_page(session_url(viewer, session.id), **PHONE)
    expect_frame(page, 0)

    page.get_by_label("Next name").fill("parcel")
    drag_finger(page, upright, frame_size=(240, 320))
    expect(row_of(page, "parcel")).to_be_visible()

    assert session.track(JPEGS[0]).targets["parcel"].box == pytest.approx(upright, abs=2)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]


def test_a_target_is_selected_redrawn_pinned_and_removed(viewer, ann, session, open_page):
    session.add("mine", (220, 20, 40, 40))
    for _ in range(4):
        reply = session.track(JPEGS[0], detections=[Detection(BOXES[0], label="van")])
    (van,) = set(reply.targets) - {"mine"}
    page = open_page(session_url(viewer, session.id))
    expect_frame(page, 3)

    page.mouse.click(*on_screen(page, 240, 40))
    page.get_by_role("button", name="Redraw").click()
    drag(page, (220, 160, 50, 50))
    expect(row_of(page, "mine")).to_contain_text("Ready")
    assert session.track(JPEGS[0]).targets["mine"].box == pytest.approx((220, 160, 50, 50), abs=2)

    row_of(page, "mine").get_by_role("radio").focus()
    for key in ("ArrowDown", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(row_of(page, "van")).to_contain_text("Pinned")
    assert ann.get_session(session.id).targets[van].origin is Origin.PINNED

    page.keyboard.press("Delete")
    expect(row_of(page, "van")).to_have_count(0)
    expect(row_of(page, "mine").get_by_role("radio")).to_be_focused()
    assert list(ann.get_session(session.id).targets) == ["mine"]


def test_a_refused_box_says_why_and_the_next_one_works(viewer, session, open_page):
    send(session, [0])
    page = open_page(session_url(viewer, session.id))
    expect_frame(page, 0)
    page.get_by_label("Next name").fill("car")
    session.add("car", BOXES[0])

    drag(page, (200, 20, 40, 40))
    expect(page.get_by_role("alert")).to_contain_text("has that name already")
    page.get_by_label("Next name").fill("")
    drag(page, (200, 20, 40, 40))

    expect(row_of(page, "target-1")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_empty()


def test_a_new_session_of_the_same_id_does_not_inherit_the_picture(viewer, ann, session, open_page):
    send(session, range(3))
    page = open_page(session_url(viewer, session.id))
    expect_frame(page, 2)
    expect(page.locator(".heading .pill")).to_be_visible()

    session.close()
    expect(page.locator(".notices")).to_contain_text("has ended")
    ann.session(session_id=session.id)

    expect(page.locator("canvas[data-frame-id]")).to_have_count(0)


def test_the_overview_fills_filters_and_keeps_names_as_text(viewer, ann, open_page):
    page = open_page(viewer.url)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    expect(page.get_by_text("No camera is sending yet")).to_be_visible()

    odd = ann.session(session_id=f"../{MARKUP}&#?", labels={"site": MARKUP})
    odd.add(MARKUP, BOXES[0])
    odd.track(JPEGS[0])
    ann.session(session_id="yard", labels={"site": "Depot"}).detach()
    cards = page.locator(".card:visible")
    expect(cards).to_have_count(2)
    expect(cards.first).to_contain_text("Stalled")
    expect(cards.first.locator("img")).to_have_js_property("naturalWidth", 320)

    page.keyboard.press("/")
    page.keyboard.type("site=depot")
    expect(cards.locator("h2")).to_have_text(["yard"])
    page.keyboard.type("s")
    page.get_by_role("button", name="Clear the filter").click()
    page.get_by_role("radio", name="Detached").check()
    expect(cards.locator("h2")).to_have_text(["yard"])

    page.get_by_role("radio", name=re.compile("^All")).check()
    cards.first.get_by_role("link").press("Enter")
    expect(page.locator("h1")).to_have_text(odd.id)
    for place in (".labels", ".target", ".events"):
        expect(page.locator(place)).to_contain_text(MARKUP)
    assert all(url.startswith(viewer.url) and not url.endswith("/x") for url in requests)


def test_a_hidden_or_closed_tab_stops_watching(guarded_server, viewer, session, open_page):
    def wait_for_watchers(count):
        wait_until(lambda: guarded_server.metric("keepsight_watchers") == count)

    send(session, [0])
    page = open_page(session_url(viewer, session.id))
    expect_frame(page, 0)
    wait_for_watchers(1)

    set_hidden(page, True)
    wait_for_watchers(0)
    send(session, [1])
    set_hidden(page, False)
    expect_frame(page, 1)

    page.close()
    wait_for_watchers(0)


def test_the_page_recovers_from_each_outage(start_server, open_page, tmp_path):
    server = start_server()
    with (
        ViewerProcess(tmp_path, "view", "--server", server.address) as viewer,
        Client(server.address) as client,
    ):
        page = open_page(session_url(viewer, "late"))
        notice = page.locator(".notices")
        expect(notice).to_contain_text("has not begun")
        session = client.session(session_id="late")
        send(session, [0])
        expect_frame(page, 0)

        viewer.kill()
        expect(notice).to_contain_text("connection to the viewer is lost")
        session.detach()
        server.stop()
        viewer.start()
        expect(notice).to_contain_text("server does not answer")
        server.start()
        expect(notice).to_contain_text("Nothing is sending")

        send(client.resume("late"), [1])
        expect_frame(page, 1)
        expect(notice.locator(".notice")).to_have_count(0)


def test_visitors_of_a_shared_viewer_have_only_their_own_tokens_rights(
    guarded_server, session, open_page, tmp_path
):
    send(session, [0])
    files = make_certificates(tmp_path)
    words = ["view", "--server", guarded_server.address, "--allow-host", PUBLIC_NAME]
    words += ["--https-cert", files.server_cert, "--https-key", files.server_key]
    with ViewerProcess(tmp_path, *words, environment={"KEEPSIGHT_TOKEN": "ann-secret"}) as viewer:
        url = session_url(viewer, session.id).replace("127.0.0.1", PUBLIC_NAME)
        page = open_page(url, ignore_https_errors=True)
        sign_in(page, "a-guess")
        expect(page.get_by_role("alert")).to_contain_text("does not know that token")

        sign_in(page, "bob-secret")
        expect(page.locator(".notices")).to_contain_text("has not begun")
        page.get_by_role("button", name="Sign out").click()

        sign_in(page, "ann-looks")
        expect_frame(page, 0)
        drag(page, BOXES[0])
        expect(page.get_by_role("alert")).to_contain_text("read-only")
        (cookie,) = page.context.cookies()

    assert (cookie["httpOnly"], cookie["secure"], cookie["sameSite"]) == (True, True, "Strict")
    assert not send(session, [1]).targets
    assert not re.search("-secret|-looks|a-guess", cookie["value"] + page.url + viewer.log())


def test_track_waits_on_a_files_first_frame_and_writes_what_was_drawn(open_page, tmp_path):
    video = write_video(tmp_path / "video.mp4", b_frames=2)
    rows, rendered = tmp_path / "rows.csv", tmp_path / "out.mp4"
    words = "track", video, "--view", "--output", rows, "--render", rendered
    with ViewerProcess(tmp_path, *words) as command:
        page = open_page(command.url)
        expect_frame(page, 0)
        drag(page, BOXES[0])
        expect(row_of(page, "target-1")).to_contain_text("Ready")
        page.reload()
        expect(row_of(page, "target-1")).to_contain_text("Ready")
        expect_frame(page, 0)

        page.keyboard.press("Space")
        expect(page.get_by_text("The run has finished")).to_be_visible()
        assert command.process.wait(60) == 0

    written = read_rows(rows.read_text())
    assert [int(row["frame"]) for row in written] == list(range(1, len(BOXES)))
    assert follows_the_target(written)
    assert len(read_video(rendered)) == len(BOXES)
    assert "Traceback" not in command.log()


def test_track_plays_a_folder_with_its_detections(server, open_page, tmp_path):
    detections, rows = tmp_path / "det.txt", tmp_path / "rows.csv"
    lines = (f"{number},-1,{box.x},{box.y},40,40,0.9\n" for number, box in enumerate(BOXES, 1))
    detections.write_text("".join(lines))
    options = "--view", "--server", server.address, "--detections", detections, "--output", rows
    with ViewerProcess(tmp_path, "track", write_folder(tmp_path / "frames"), *options) as command:
        page = open_page(command.url)
        expect(page.locator("h1")).to_have_text("frames")
        page.get_by_role("button", name="Play").click()
        assert command.process.wait(60) == 0

    written = read_rows(rows.read_text())
    assert {row["origin"] for row in written} == {"DETECTOR"}
    assert written[-1]["frame"] == str(len(BOXES) - 1)


def test_track_shows_a_camera_live_until_it_is_stopped(server, open_page, tmp_path):
    rows = tmp_path / "rows.jsonl"
    options = "--view", "--server", server.address, "--output", rows
    with (
        RtspCamera(tmp_path) as camera,
        ViewerProcess(tmp_path, "track", camera.url, *options) as command,
    ):
        page = open_page(command.url)
        expect(picture(page)).to_have_attribute("data-frame-id", re.compile(r"\d"))
        drag(page, BOXES[0])
        expect(row_of(page, "target-1")).to_contain_text("Seen")
        expect(page.get_by_role("button", name="Play")).to_be_hidden()
        assert PASSWORD not in page.content()
        command.process.send_signal(signal.SIGINT)
        assert command.process.wait(60) == 130

    assert '"target": "target-1"' in rows.read_text()


def test_the_demo_plays_and_pauses(server, open_page, tmp_path):
    words = "demo", "--view", "--server", server.address, "--output", tmp_path / "demo.mp4"
    with ViewerProcess(tmp_path, *words) as command:
        page = open_page(command.url)
        expect(row_of(page, "car")).to_contain_text("%")
        page.get_by_role("button", name="Pause").click()
        expect(page.get_by_text("Paused")).to_be_visible()
        assert command.stop() == 130

    assert (tmp_path / "demo.mp4").exists()

"""What a person does on the viewer's pages, and sees there."""

import base64
from urllib.parse import urlencode

import cv2
import numpy as np
from playwright.sync_api import expect

PATIENCE_MS = 30_000
FRAME_SIZE = 320, 240
PHONE = {
    "viewport": {"width": 390, "height": 800},
    "device_scale_factor": 2,
    "has_touch": True,
    "is_mobile": True,
}


def session_url(viewer, session_id):
    return f"{viewer.url}#/?{urlencode({'session': session_id})}"


def picture(page):
    return page.locator(".stage canvas")


def pixels_of(canvas):
    """Blue, green, red and opacity."""
    file = canvas.evaluate("(canvas) => canvas.toDataURL()").partition(",")[2]
    return cv2.imdecode(np.frombuffer(base64.b64decode(file), np.uint8), cv2.IMREAD_UNCHANGED)


def expect_frame(page, frame_id):
    expect(picture(page)).to_have_attribute("data-frame-id", str(frame_id))


def row_of(page, name):
    return page.locator(".target").filter(has_text=name)


def on_screen(page, x, y, frame_size=FRAME_SIZE):
    """Where a point of the frame is in the window. The picture is centred, as large as fits."""
    bounds, (width, height) = picture(page).bounding_box(), frame_size
    scale = min(bounds["width"] / width, bounds["height"] / height)
    return (
        bounds["x"] + bounds["width"] / 2 + (x - width / 2) * scale,
        bounds["y"] + bounds["height"] / 2 + (y - height / 2) * scale,
    )


def drag(page, box, meanwhile=lambda: None):
    x, y, width, height = box
    page.mouse.move(*on_screen(page, x, y))
    page.mouse.down()
    meanwhile()
    page.mouse.move(*on_screen(page, x + width, y + height), steps=2)
    page.mouse.up()


def drag_finger(page, box, frame_size):
    """From the bottom right to the top left, the way in which a finger would also scroll."""
    x, y, width, height = box
    touchscreen = page.context.new_cdp_session(page)
    for kind, share in (("touchStart", 1), ("touchMove", 0.5), ("touchMove", 0)):
        left, top = on_screen(page, x + share * width, y + share * height, frame_size)
        points = [{"x": left, "y": top}]
        touchscreen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    touchscreen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")

"""A target's chart tells of the time before the page was opened."""

import time

import numpy as np

from keepsight_client import Client
from tests.cli.viewer.pages import expect_frame, pixels_of, row_of, session_url
from tests.client.footage import BOXES, PICTURES, RATE
from tests.support.browser import ViewerProcess
from tests.support.servers import wait_until

SPELL_SECONDS = 1.5  # several of the chart's pixels


def test_a_new_page_shows_when_a_target_was_seen_and_when_hidden(server, open_page, tmp_path):
    with (
        ViewerProcess(tmp_path, "view", "--server", server.address) as viewer,
        Client(server.address) as client,
        client.session() as session,
    ):
        session.add("car", BOXES[0])
        for index in range(20):
            session.track(PICTURES[index], time=index / RATE)
        time.sleep(SPELL_SECONDS)
        for index in range(20, 45):
            session.track(np.full_like(PICTURES[0], 90), time=index / RATE)
        time.sleep(SPELL_SECONDS)
        page = open_page(session_url(viewer, session.id))
        expect_frame(page, 44)

        def spells():
            """Shading covers a whole column of pixels, and hatching only a part."""
            is_painted = pixels_of(row_of(page, "car").locator("canvas"))[..., 3] > 0
            shaded = np.flatnonzero(is_painted.all(axis=0))
            hatched = np.flatnonzero(is_painted.any(axis=0) & ~is_painted.all(axis=0))
            return len(shaded) > 2 and len(hatched) > 2 and (shaded, hatched)

        shaded, hatched = wait_until(spells)

    assert shaded.max() < hatched.min()

import pytest

from keepsight_client.common.redaction import redact


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("rtsp://cam:554/live/1", "rtsp://cam:554/live/1"),
        ("rtsp://admin:p@ss/w#rd@cam/live", "rtsp://***@cam/live"),
        ("http://cam/video.cgi?user=a&pwd=secret", "http://cam/video.cgi***"),
        ("http://cam/video.cgi?pwd=sec@ret", "http://***"),
        ("rtsp://cam/user=admin&password=secret", "rtsp://cam/user***"),
        ("redis://:secret@store:6379", "redis://***@store:6379"),
    ],
)
def test_passwords_are_redacted_wherever_a_url_holds_them(url, shown):
    assert redact(f"cannot open {url} now") == f"cannot open {shown} now"

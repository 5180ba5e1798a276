import json

from keepsight_trackers import DEFAULT_TRACKER, describe_trackers


def test_trackers(keepsight):
    known = {tracker.name: tracker for tracker in describe_trackers()}

    assert f"{DEFAULT_TRACKER} (default)" in keepsight("trackers").out
    assert [each["name"] for each in json.loads(keepsight("trackers", "--json").out)] == list(known)
    assert known[DEFAULT_TRACKER].parameters[0].name in keepsight("trackers", DEFAULT_TRACKER).out
    assert keepsight("trackers", "nonesuch").failed_with(DEFAULT_TRACKER)

from keepsight_cli.output.summary import RunSummary
from keepsight_client import Client
from tests.client.footage import BOXES, JPEGS


def test_a_target_that_someone_else_removed_has_ended(server):
    summary = RunSummary()
    with Client(server.address) as client, client.session() as session:
        session.add("car", BOXES[0])
        summary.count(session.track(JPEGS[0]))
        client.control(session.id).remove("car")
        summary.count(session.track(JPEGS[1]))

    assert summary.text().endswith("target car: seen on 1 frame, unseen on 0, ENDED at the end")

"""The reference pages stay complete, and their example runs."""

import os
import re
import subprocess
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from keepsight.v1 import tracking_pb2 as pb
from keepsight_server.messages.enums import short_names
from keepsight_server.settings import Settings
from tests.support.programs import require_program
from tests.support.stubs import walk_jpegs

DOCS = Path(__file__).parents[2] / "docs"


def rows(page, prefix):
    """The table rows whose first cell is a name with that prefix, by name."""
    return dict(re.findall(rf"^\| `({prefix}\w+)` \|(.*)", (DOCS / page).read_text(), re.MULTILINE))


def test_every_setting_is_documented_with_its_default():
    documented = rows("settings.md", "KEEPSIGHT_")
    fields = {f"KEEPSIGHT_{name.upper()}": each for name, each in Settings.model_fields.items()}
    assert documented.keys() == fields.keys()
    for name, field in fields.items():
        default = "" if field.default is None else str(field.default).lower().removesuffix(".0")
        assert documented[name].split("|")[0].strip(" `") == default


def test_every_metric_is_documented_with_its_labels(server):
    documented = rows("metrics.md", "keepsight_")
    for family in text_string_to_metric_families(server.scrape()):
        row = documented.pop(family.name + ("_total" if family.type == "counter" else ""))
        assert row.startswith(f" {family.type} ")
        for label, value in {pair for sample in family.samples for pair in sample.labels.items()}:
            assert label == "le" or f"`{label}`" in row
            assert label in ("le", "worker") or f"`{value}`" in row
    assert not documented


def test_every_error_reason_and_outcome_is_documented():
    page = (DOCS / "protocol.md").read_text()
    for enum in (pb.ErrorReason, pb.FrameOutcome):
        names = short_names(enum.DESCRIPTOR).values()
        assert [name for name in names if f"`{name.upper()}`" not in page] == []


def test_the_grpcurl_example_tracks_a_frame(server, tmp_path):
    folder = Path(require_program("grpcurl")).parent
    (example,) = re.findall(
        r"```sh\n(grpcurl.*?)```", (DOCS / "protocol.md").read_text(), re.DOTALL
    )
    (tmp_path / "frame.jpg").write_bytes(walk_jpegs()[0])
    output = subprocess.check_output(
        ["sh", "-ec", example.replace("localhost:50051", server.address)],
        cwd=tmp_path,
        env={"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"},
        text=True,
    )
    assert '"name": "sentry"' in output
    assert '"state": "TARGET_STATE_TRACKING"' in output

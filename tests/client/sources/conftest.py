import pytest

from tests.support.certificates import make_certificates


@pytest.fixture
def certificates(tmp_path):
    return make_certificates(tmp_path)

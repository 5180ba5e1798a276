from tests.support.servers import free_port


def test_health(keepsight):
    assert keepsight("health") == (0, "SERVING\n", "")
    assert keepsight("health", "--server", f"127.0.0.1:{free_port()}").failed_with("no answer")

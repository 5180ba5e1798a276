def test_serve_names_a_bad_setting(keepsight):
    assert keepsight("serve", "--workers", "many").failed_with("--workers")


def test_serve_does_not_show_a_key_given_in_place_of_its_path(keepsight, monkeypatch):
    monkeypatch.setenv("KEEPSIGHT_TLS_KEY", "-----BEGIN PRIVATE KEY-----" + "hunter2" * 60)
    run = keepsight("serve")
    assert run.failed_with("not its contents")
    assert "hunter2" not in run.err

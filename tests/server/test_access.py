"""Keys, and other sites' pages."""

import pytest
from support.daemon import serve
from support.program import run
from support.wire import REQUEST, refusal


def post(daemon, **headers):
    return daemon.post("/v1/systemone", REQUEST, headers)


def test_keys_come_from_a_file_and_the_environment_and_are_never_logged(start, tmp_path):
    keys = tmp_path / "keys.txt"
    keys.write_bytes(b"\xef\xbb\xbfsecret-one \r\n\r\n# retired: secret-old\r\n\tsecret-two")
    daemon = start("--api-key-file", keys, key="secret-env")
    for header in ("Bearer secret-one", "bearer secret-two", "Bearer secret-env"):
        assert post(daemon, Authorization=header).status == 200
    for key in ("secret-old", "secret-on", "secret-one1"):
        wrong = post(daemon, Authorization=f"Bearer {key}")
        assert "Cannot authenticate" in refusal(wrong, 401)
        assert wrong.json["detail"]["error_type"] == "authentication_error"
    for header in (None, "secret-one", "Basic secret-one"):
        assert "Must supply an API key" in refusal(post(daemon, Authorization=header), 403)

    no_key = {"Authorization": None}
    refusal(daemon.post("/v1/batch", b"{ the key is checked first", no_key), 403)
    refusal(daemon.get("/v1/models?key=secret-one", no_key), 403)
    for path in ("/health", "/ready", "/metrics", "/openapi.json"):
        assert daemon.get(path, no_key).status == 200
    assert post(daemon, Host="umpire.example.com").status == 200
    assert "secret" not in daemon.log


def test_without_keys_any_is_ignored(daemon):
    assert post(daemon, Authorization="Bearer anything").status == 200


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\n# none yet\n", "holds no key"),
        (b"good\nsecret with spaces\n", "line 2"),
        ("secret\n".encode("utf-16"), "UTF-16"),
    ],
)
def test_a_bad_key_file_stops_the_start(tmp_path, content, cause):
    (tmp_path / "keys").write_bytes(content)
    done = run("serve", "--listen", 0, "--api-key-file", tmp_path / "keys", check=False)
    assert done.returncode == 1
    assert cause in done.stderr
    assert "secret" not in done.stderr


def test_an_empty_variable_is_not_taken_for_no_key():
    done = run("serve", "--listen", 0, env={"UMPIRE_API_KEY": ""}, check=False)
    assert (done.returncode, done.stderr) == (1, "umpire: error: UMPIRE_API_KEY is empty\n")


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0"])
def test_listening_beyond_loopback_needs_a_key(address):
    done = run("serve", "--listen", address, check=False)
    assert done.returncode == 2
    assert "--allow-no-key" in done.stderr
    assert "listening" not in done.stderr


def test_a_port_in_use_is_not_shared(daemon):
    done = run("serve", "--listen", daemon.port, check=False)
    assert done.returncode == 1
    assert "choose another port" in done.stderr


def test_a_model_that_cannot_load_ends_the_daemon(tmp_path):
    with serve(tmp_path, ready=False) as daemon:
        assert daemon.process.wait(60) == 1
        assert str(tmp_path) in daemon.log


@pytest.mark.parametrize("origin", ["https://other.example", "null", "http://127.0.0.1:1"])
def test_another_origin_cannot_use_a_keyless_daemon(daemon, origin):
    response = post(daemon, Origin=origin)
    assert "--allow-origin" in refusal(response, 403)
    assert "Access-Control-Allow-Origin" not in response.headers
    refusal(daemon.request("OPTIONS", "/v1/systemone", None, {"Origin": origin}), 403)


@pytest.mark.parametrize(
    "host", ["other.example", "127.0.0.1.other.example:80", "localhost.example"]
)
def test_a_rebound_name_cannot_use_a_keyless_daemon(daemon, host):
    assert "--allow-host" in refusal(post(daemon, Host=host, Origin=f"http://{host}"), 403)
    refusal(daemon.get("/metrics", {"Host": host}), 403)


@pytest.mark.parametrize("host", ["localhost:1", "127.0.0.1", "[::1]:8080", "app.localhost"])
def test_the_daemons_own_page_can(daemon, host):
    assert post(daemon, Host=host, Origin=f"http://{host}").status == 200


def test_allow_lists(start):
    origin = "https://app.example"
    daemon = start("--allow-origin", origin, "--allow-origin", "http://b", "--allow-host", "Umpire")
    asked = {"Origin": origin, "Access-Control-Request-Headers": "authorization,x-typesafe-sdk"}
    preflight = daemon.request("OPTIONS", "/v1/systemone", None, asked)
    assert preflight.status == 204
    assert preflight.headers["Access-Control-Allow-Headers"] == "authorization,x-typesafe-sdk"
    for response in (preflight, post(daemon, Origin=origin), daemon.post("/v1/batch", {}, asked)):
        assert response.headers["Access-Control-Allow-Origin"] == origin
        assert response.headers["Vary"] == "Origin"
    assert post(daemon, Host="umpire:8080").status == 200
    refusal(post(daemon, Origin=origin + ".other.example"), 403)

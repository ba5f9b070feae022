"""Keys, other sites, limits and bad input."""

import socket
from itertools import product

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from serving.kit import ok

from nextpick.serving.messages import MOST_BYTES, MOST_EVENTS, MOST_IDS, MOST_K

EVENT = {"user": "ann", "item": "i1"}
JSON = {"Content-Type": "application/json"}
OPEN = ["/", "/health", "/docs", "/openapi.json", "/static/page.js", "/static-offline-docs/swagger-ui.css"]


def test_with_a_key_every_route_but_the_open_ones_needs_it(start):
    client = start(key="s3cret")
    assert [client.get(path).status_code for path in OPEN] == [200] * len(OPEN)
    paths = ok(client.get("/openapi.json"))["paths"]
    for path in paths.keys() - OPEN:
        for method, headers in product(paths[path], [{}, {"Authorization": "Bearer s3cre"}, {"X-API-Key": ""}]):
            assert client.request(method, path, headers=headers).status_code == 401
    for headers in ({"Authorization": "Bearer s3cret"}, {"X-API-Key": "s3cret", "Host": "shop.example"}):
        ok(client.get("/v1/users/u0", headers=headers))


def test_pages_of_other_sites_can_neither_read_nor_write(client):
    for headers in (
        {"Origin": "http://shop.example"},
        {"Origin": "http://127.0.0.1:9000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "shop.example:8000", "Origin": "http://shop.example:8000"},  # a name that was pointed at loopback
    ):
        assert client.get("/v1/users/u0", headers=headers).status_code == 403
        assert client.post("/v1/events", json={"events": [EVENT]}, headers=headers).status_code == 403
    as_a_form = client.post("/v1/events", content='{"events": []}', headers={"Content-Type": "text/plain"})
    assert as_a_form.status_code == 415
    assert client.get("/v1/users/ann").status_code == 404
    ok(client.get("/v1/users/u0", headers={"Origin": "http://127.0.0.1:8000", "Sec-Fetch-Site": "same-origin"}))


def test_limits_and_mistakes_are_named(client):
    for path, body, cause in [
        ("events", {"events": [EVENT] * (MOST_EVENTS + 1)}, "at most 1000"),
        ("events", {"events": [EVENT | {"time": "soon"}]}, "is no time"),
        ("events", {"events": [EVENT | {"item": 1.5}]}, "is no id"),
        ("events", {"events": [EVENT | {"item": "a\0b"}]}, "NUL"),
        ("events", {"events": [EVENT | {"user": "é" * 1025}]}, "2048 bytes"),
        ("recommendations", {"history": ["i1"] * (MOST_IDS + 1)}, "at most 10000"),
        ("recommendations", {"history": [], "k": MOST_K + 1}, "k: "),
        ("recommendations", {"history": [], "denied": ["i1"]}, "denied: "),
        ("recommendations", {"history": [], "category": "prime"}, "even, odd"),
    ]:
        response = client.post(f"/v1/{path}", json=body)
        assert response.status_code == 422 and cause in response.json()["detail"]
    assert client.get("/v1/users/u0/recommendations?k=0").status_code == 422
    assert client.post("/v1/events", content=b'{"events": [\xff', headers=JSON).status_code == 422
    for content in (b" " * (MOST_BYTES + 1), iter([b" " * MOST_BYTES, b" "])):  # the second states no length
        assert client.post("/v1/events", content=content, headers=JSON).status_code == 413
    ok(client.post("/v1/recommendations", json={"history": ["i1", "i2"] * (MOST_IDS // 2), "k": MOST_K}))


def test_metrics_count_by_route_and_name_nobody(client):
    ok(client.get("/v1/users/u17/recommendations"))
    text = client.get("/metrics").text
    assert 'nextpick_request_seconds_count{route="user_list",status="200"}' in text and "u17" not in text


def test_generated_requests_get_no_server_error(start, db):
    client = start(db)
    schema = schemathesis.openapi.from_dict(ok(client.get("/openapi.json")))
    for operation in (result.ok() for result in schema.get_all_operations()):

        @given(case=operation.as_strategy())
        @settings(
            max_examples=10,
            deadline=None,
            derandomize=True,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        def check(case):
            body = {"json": case.body} if case.media_type else {}
            assert client.request(case.method, case.formatted_path, params=case.query, **body).status_code < 500

        check()


def test_the_command_refuses_what_is_unsafe_or_cannot_work(cli, folder, tmp_path, monkeypatch):
    monkeypatch.setenv("NEXTPICK_API_KEY", " ")
    assert "NEXTPICK_API_KEY" in cli("serve", folder, "--host", "0.0.0.0", code=2).err
    assert "No model" in cli("serve", tmp_path / "nothing", code=2).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in cli("serve", folder, "--port", taken.getsockname()[1], code=2).err
    assert list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize(
    "url",
    ["postgresql://ann:s3cret@/x?host={}", "postgresql:///x?host={}&password=s3cret", "mysql://ann:s3cret@/x"],
)
def test_a_password_never_reaches_a_message(cli, folder, tmp_path, url):
    message = cli("serve", folder, "--port", 0, "--db", url.format(tmp_path), code=2).err
    assert "postgresql://" in message and "s3cret" not in message

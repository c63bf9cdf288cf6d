"""The OpenAPI document, the schemas and the pages, as served."""

import re
import subprocess
import sys

import pytest
from jsonschema import Draft202012Validator
from support.program import ROOT
from support.wire import refusal, validator


def test_the_openapi_document_stands_alone_and_its_examples_work(daemon):
    response = daemon.get("/openapi.json")
    references = re.findall(r'"\$ref": "([^"]*)"', response.body.decode())
    assert references
    for reference in references:
        root, components, kind, name = reference.split("/")
        assert root == "#"
        assert name in response.json[components][kind]
    for path, shape in [("/v1/systemone", "Reply"), ("/v1/batch", "BatchReply")]:
        body = response.json["paths"][path]["post"]["requestBody"]["content"]["application/json"]
        validator("reply", shape).validate(daemon.post(path, body["example"]).json)


def test_the_review_routes_answer_as_the_document_says(start, tmp_path):
    daemon = start("--store", tmp_path / "store.db")
    document = daemon.get("/openapi.json").json

    def check(part, value):
        schema = part["content"]["application/json"]["schema"]
        Draft202012Validator({**schema, "components": document["components"]}).validate(value)

    def call(path, **changes):
        """Sends the document's own example."""
        ((method, operation),) = document["paths"][path].items()
        body = None
        if part := operation.get("requestBody"):
            check(part, body := part["content"]["application/json"]["example"] | changes)
        response = daemon.request(method.upper(), path, body)
        assert response.status == 200, response.body
        check(operation["responses"]["200"], response.json)
        return response.json

    assert call("/v1/quality")["questions"] == call("/v1/reviews")["items"] == []
    decision = call("/v1/systemone")["x_umpire"]["id"]
    assert all("id" in reply["x_umpire"] for reply in call("/v1/batch")["results"])
    assert len(call("/v1/reviews")["items"]) == 3
    assert call("/v1/reviews/release", ids=[decision]) == {"released": 1}
    assert call("/v1/feedback")["labels"] == {"refund": True}
    assert len(call("/v1/quality")["questions"]) == 3
    assert call("/v1/forget", id=decision) == {"forgotten": 1}


def test_schemas_are_served_and_other_files_are_not(daemon):
    for path in (ROOT / "schemas").glob("*.schema.json"):
        assert daemon.get(f"/{path.name}").body == path.read_bytes()
    refusal(daemon.get("/../schemas/openapi.json"), 404)


@pytest.mark.parametrize("path", ["/", "/review"])
def test_a_page_needs_no_key_and_can_load_only_from_here(start, path):
    daemon = start(key="secret")
    page = daemon.get(path, {"Authorization": None})
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    sources = dict(p.split(None, 1) for p in page.headers["Content-Security-Policy"].split(";"))
    assert sources["default-src"] == sources["frame-ancestors"] == "'none'"
    assert sources["script-src"] == sources["connect-src"] == "'self'"
    for name in re.findall(r'(?:src|href)="/?([\w.-]+\.(?:js|css))"', page.body.decode()):
        assert daemon.get(f"/{name}", {"Authorization": None}).status == 200


@pytest.mark.full
def test_the_document_is_valid_openapi(daemon):
    from openapi_spec_validator import validate

    validate(daemon.get("/openapi.json").json)


@pytest.mark.full
def test_schemathesis_finds_no_server_error_and_no_mismatch(start, tmp_path):
    daemon = start("--store", tmp_path / "store.db")
    checks = [
        "not_a_server_error",
        "status_code_conformance",
        "content_type_conformance",
        "response_headers_conformance",
        "response_schema_conformance",
        "unsupported_method",
    ]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{daemon.url}/openapi.json"]
    options = ["--checks", ",".join(checks), "--max-examples", "40", "--seed", "1"]
    done = subprocess.run([*command, *options], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

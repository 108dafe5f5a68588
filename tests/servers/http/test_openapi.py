"""openapi.json against the routes, their parameters and the records that they give."""

import json
import re

import msgspec
import pytest

from spamd.servers.http.routes import OPENAPI, ROUTES
from spamd.service import records
from spamd.verdict import Verdict

DESCRIPTION = json.loads(OPENAPI)
SCHEMAS = DESCRIPTION["components"]["schemas"]


def test_it_lists_every_route_and_no_other():
    described = {path: list(methods) for path, methods in DESCRIPTION["paths"].items()}
    assert described == {path: [route.method.lower()] for path, route in ROUTES.items()}


@pytest.mark.parametrize("path", ROUTES)
def test_parameters_and_security_match(path):
    route = ROUTES[path]
    operation = DESCRIPTION["paths"][path][route.method.lower()]
    names = tuple(parameter["name"] for parameter in operation.get("parameters", []))
    assert names == route.query.__struct_fields__
    assert bool(operation.get("security", DESCRIPTION["security"])) == bool(route.needs)


@pytest.mark.parametrize("name", SCHEMAS)
def test_a_schema_matches_its_record(name):
    record = Verdict if name == "Verdict" else getattr(records, name)
    _, actual = msgspec.json.schema_components([record], ref_template="#/components/schemas/{name}")
    assert SCHEMAS[name]["properties"] == actual[name]["properties"]


def test_every_reference_resolves():
    for section, name in re.findall(r'"#/components/(\w+)/(\w+)"', OPENAPI.decode()):
        assert name in DESCRIPTION["components"][section]

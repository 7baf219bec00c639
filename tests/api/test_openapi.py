"""The published file against the table."""

import json

import pytest
from jsonschema import Draft202012Validator, ValidationError

from appliance.console.api import ENDPOINTS
from appliance.console.openapi import describe
from tests.api.contract import PUBLISHED, check


def test_the_published_file_is_the_tables():
    assert json.loads(json.dumps(describe(ENDPOINTS))) == PUBLISHED, "Run scripts/openapi."
    for schema in PUBLISHED["components"]["schemas"].values():
        Draft202012Validator.check_schema(schema)


@pytest.mark.parametrize("wrong", [{}, {"vouched_m2": "1"}, {"vouched_m2": 1, "unlisted": 1}])
def test_an_answer_that_differs_is_noticed(wrong):
    with pytest.raises(ValidationError):
        check("POST", "/v1/vouch", wrong)

import pytest

from appliance.planner.providers.catalogue import PROVIDERS
from tests.planner.mocks.anthropic_messages import MockAnthropic
from tests.planner.mocks.openai_apis import MockChat, MockResponses
from tests.planner.mocks.service import API_KEY

MOCKS = {mock.provider: mock for mock in (MockAnthropic, MockResponses, MockChat)}


@pytest.fixture(autouse=True)
def only_mock_keys(monkeypatch):
    """Whatever keys and proxies the developer has set, none is used."""
    for entry in PROVIDERS.values():
        monkeypatch.setenv(entry.key_variable, API_KEY)
    for variable in ("no_proxy", "NO_PROXY"):
        monkeypatch.setenv(variable, "127.0.0.1")


@pytest.fixture(params=MOCKS)
def service(request):
    mock = MOCKS[request.param]()
    yield mock
    mock.close()
    assert mock.violations == []

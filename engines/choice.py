"""The VLA that the settings name."""

from engines.errors import BadInput
from engines.policy import Policy
from engines.settings import PolicySettings


def open_policy(settings: PolicySettings) -> Policy:
    """Load the engine, or reach the service, that the settings name. Only that one's libraries are imported."""
    if settings.url is not None:
        from engines.service.client import RemotePolicy

        return RemotePolicy(settings.url, settings.timeout_s)
    if settings.engine is not None:
        from engines.loading import open_engine

        return open_engine(settings.engine, settings)
    raise BadInput("No VLA is configured.", 'Set engine = "DIR" or url = "URL" under [policy].')

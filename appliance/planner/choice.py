"""A planner by name, for the server and for evaluation."""

from appliance.errors import InputError
from appliance.planner.engagement import Planner
from appliance.planner.model import ModelPlanner
from appliance.planner.offline import OfflinePlanner
from appliance.planner.patience import Patience
from appliance.planner.prompt import check_every_prompt
from appliance.planner.providers.catalogue import PROVIDERS, connect


def choose_planner(
    provider: str,
    model: str | None = None,
    base_url: str | None = None,
    effort: str | None = "medium",
    deadline_s: float = Patience.deadline_s,
    picture_budget: int | None = None,
) -> Planner:
    if provider == "offline":
        if model or base_url or picture_budget:
            raise InputError("The offline planner uses no model.", remedy=f"Add --provider {'|'.join(PROVIDERS)}.")
        return OfflinePlanner()
    if provider not in PROVIDERS:
        raise InputError(f"There is no planner {provider!r}.", remedy=f"Choose offline, {', '.join(PROVIDERS)}.")
    check_every_prompt()
    budget = picture_budget or PROVIDERS[provider].picture_budget
    return ModelPlanner(connect(provider, model, base_url, effort), budget, Patience(deadline_s))

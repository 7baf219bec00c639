"""The far end of the link: model providers, prompts and the offline planner."""

"""From a published bundle to an engine folder that is known to compute the right thing."""

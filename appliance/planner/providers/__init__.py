"""One adapter for each kind of model service. Only these modules import an SDK."""

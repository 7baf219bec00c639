"""The pre-flight checks. Each judges plain observations, so `navd doctor`, `arm` and `mission` all agree."""

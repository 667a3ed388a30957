"""Property tests draw the same examples on every run, and keep nothing between runs."""

from hypothesis import HealthCheck, settings

settings.register_profile(
    "stepgrad",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("stepgrad")

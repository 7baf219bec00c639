import pytest

pytest.register_assert_rewrite("tests.drills.simulated.series")


@pytest.fixture(scope="module")
def series(request, tmp_path_factory):
    """The evidence of the module's `NAMES`."""
    from tests.drills.simulated.series import drill

    return drill(tmp_path_factory.mktemp("some evidence"), *request.module.NAMES)

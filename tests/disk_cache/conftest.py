from tests.helpers.saving import disk  # noqa: F401

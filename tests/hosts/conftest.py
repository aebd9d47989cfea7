from tests.helpers.served_app import browser, folder, page, url, visit  # noqa: F401

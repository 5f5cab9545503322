pytest_plugins = ["toolhaft.testing.isolation"]

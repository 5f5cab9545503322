import atexit
import os
import tempfile

pytest_plugins = ["toolhaft.testing.isolation"]

# CrewAI keeps task outputs and settings in the user's data folder otherwise.
_storage = tempfile.TemporaryDirectory()
atexit.register(_storage.cleanup)
os.environ["CREWAI_STORAGE_DIR"] = _storage.name

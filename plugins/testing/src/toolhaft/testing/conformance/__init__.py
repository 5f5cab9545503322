"""The checks that every framework plugin inherits."""

from pkgutil import iter_modules

import pytest

# pytest explains a failed assert only in test modules, and in those named to it before they are imported.
pytest.register_assert_rewrite(*(module.name for module in iter_modules(__path__, f"{__name__}.")))

from toolhaft.testing.conformance.base import Harness, Outcome  # noqa: E402
from toolhaft.testing.conformance.desk import Desk  # noqa: E402
from toolhaft.testing.conformance.governed import GovernedConformance  # noqa: E402
from toolhaft.testing.conformance.suite import Conformance, UserBuiltConformance  # noqa: E402

__all__ = ["Conformance", "Desk", "GovernedConformance", "Harness", "Outcome", "UserBuiltConformance"]

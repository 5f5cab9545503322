"""A web page, a JSON API and webhooks for the people who approve calls, and the history of the runs that ask."""

from toolhaft.inbox.app import create_app
from toolhaft.inbox.oidc import OpenIdProvider
from toolhaft.inbox.reviewers import Reviewer, Reviewers
from toolhaft.inbox.runs.history import RunHistory
from toolhaft.inbox.runs.replay import Replay
from toolhaft.inbox.signatures import InvalidSignature, verify_webhook
from toolhaft.inbox.webhooks import Webhook

__all__ = [
    "InvalidSignature",
    "OpenIdProvider",
    "Replay",
    "Reviewer",
    "Reviewers",
    "RunHistory",
    "Webhook",
    "create_app",
    "verify_webhook",
]

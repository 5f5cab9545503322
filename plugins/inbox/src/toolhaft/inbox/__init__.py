"""A web page, a JSON API and webhooks for the people who approve calls."""

from toolhaft.inbox.app import create_app
from toolhaft.inbox.reviewers import Reviewer, Reviewers
from toolhaft.inbox.signatures import InvalidSignature, verify_webhook
from toolhaft.inbox.webhooks import Webhook

__all__ = ["InvalidSignature", "Reviewer", "Reviewers", "Webhook", "create_app", "verify_webhook"]

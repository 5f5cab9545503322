"""Test tools and agents with no real model. Importing this package does not import pytest."""

from toolhaft.testing.approver import RecordingApprover
from toolhaft.testing.model import ScriptedModel
from toolhaft.testing.request import Attachment, Message, ModelRequest, OfferedTool
from toolhaft.testing.script import Reply, ToolUse, Turn

__all__ = [
    "Attachment",
    "Message",
    "ModelRequest",
    "OfferedTool",
    "RecordingApprover",
    "Reply",
    "ScriptedModel",
    "ToolUse",
    "Turn",
]

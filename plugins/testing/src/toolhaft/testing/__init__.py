"""Test tools and agents with no real model. Importing this package does not import pytest."""

from toolhaft.testing.approver import RecordingApprover
from toolhaft.testing.governing import assert_govern_changes_nothing
from toolhaft.testing.model import ScriptedModel
from toolhaft.testing.network import NetworkRefused, loopback_only
from toolhaft.testing.ports import free_port
from toolhaft.testing.request import Attachment, Message, ModelRequest, OfferedTool
from toolhaft.testing.script import Reply, ToolUse, Turn
from toolhaft.testing.telemetry import switch_off_telemetry
from toolhaft.testing.user_agent import UserAgent

__all__ = [
    "Attachment",
    "Message",
    "ModelRequest",
    "NetworkRefused",
    "OfferedTool",
    "RecordingApprover",
    "Reply",
    "ScriptedModel",
    "ToolUse",
    "Turn",
    "UserAgent",
    "assert_govern_changes_nothing",
    "free_port",
    "loopback_only",
    "switch_off_telemetry",
]

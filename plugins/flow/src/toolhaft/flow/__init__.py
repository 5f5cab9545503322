"""Graphs of functions and tools that pause for approval, run here or on another engine, and resume anywhere."""

from toolhaft.errors import FlowCompileError, FlowDefinitionError, FlowError, FlowLoopExceeded
from toolhaft.flow.actions import Call
from toolhaft.flow.definition import Flow
from toolhaft.flow.fan_out import Map
from toolhaft.flow.frozen import freeze, thaw
from toolhaft.flow.heartbeat import Heartbeat
from toolhaft.flow.merge import MergeRule
from toolhaft.flow.model import LLMPort, node_model
from toolhaft.flow.plan import END, START, Plan
from toolhaft.flow.run import FORMAT_VERSION, FlowResult, Origin, Outcome, Position, Run, Visit, require_same_flow
from toolhaft.flow.runner import FlowRunner
from toolhaft.flow.runtime import Decisions, Runtime, waits_for_reviewer
from toolhaft.flow.state import StateType
from toolhaft.flow.subflow import SubFlow
from toolhaft.plugins import compile_flow

__all__ = [
    "END",
    "FORMAT_VERSION",
    "START",
    "Call",
    "Decisions",
    "Flow",
    "FlowCompileError",
    "FlowDefinitionError",
    "FlowError",
    "FlowLoopExceeded",
    "FlowResult",
    "FlowRunner",
    "Heartbeat",
    "LLMPort",
    "Map",
    "MergeRule",
    "Origin",
    "Outcome",
    "Plan",
    "Position",
    "Run",
    "Runtime",
    "StateType",
    "SubFlow",
    "Visit",
    "compile_flow",
    "freeze",
    "node_model",
    "require_same_flow",
    "thaw",
    "waits_for_reviewer",
]

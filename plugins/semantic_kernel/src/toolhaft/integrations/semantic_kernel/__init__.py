"""Toolhaft in Semantic Kernel."""

from toolhaft.integrations.semantic_kernel.approval import approval_filter
from toolhaft.integrations.semantic_kernel.functions import kernel_function, kernel_plugin
from toolhaft.integrations.semantic_kernel.integration import INTEGRATION, SemanticKernelIntegration
from toolhaft.integrations.semantic_kernel.plugins import DEFAULT_PLUGIN
from toolhaft.integrations.semantic_kernel.services import kernel_compress_service, kernel_image_service

__all__ = [
    "DEFAULT_PLUGIN",
    "INTEGRATION",
    "SemanticKernelIntegration",
    "approval_filter",
    "kernel_compress_service",
    "kernel_function",
    "kernel_image_service",
    "kernel_plugin",
]

"""A governed tool beside a native one, in Semantic Kernel."""

from _overhead import compare  # isort: skip

from dispatchers.semantic_kernel import dispatching
from semantic_kernel.functions import KernelPlugin, kernel_function


def native(functions):
    return [KernelPlugin(name="tools", functions=list(map(kernel_function, functions)))]


compare(
    "Semantic Kernel", "semantic_kernel", native, lambda plugins: dispatching(plugins, type(plugins[0]) is KernelPlugin)
)

"""The names that users are promised, and where. Each environment imports its own: `python public_names.py PROJECT`."""

import sys
from importlib import import_module
from operator import attrgetter

from toolhaft.testing import switch_off_telemetry

FRAMEWORKS = {
    "adk": "TARGET AdkIntegration adk_tool adk_tools bind_context compile_flow resolve_confirmations resume_message "
    "run_workflow",
    "adk.compile": "compile_flow",
    "adk.tools": "adk_tool adk_tools bind_context resolve_confirmations",
    "ag2": "AG2Integration ag2_compress_policy ag2_tool ag2_tools",
    "agent_framework": "AgentFrameworkIntegration agent_framework_tool agent_framework_tools resolve_approvals",
    "agno": "AgnoIntegration agno_compressed_model agno_function agno_functions resolve_requirements",
    "autogen": "AutoGenCall AutoGenIntegration autogen_model_context autogen_tool autogen_tools",
    "camel": "CamelIntegration camel_tool camel_tools openai_tool_schema",
    "claude_agent": "ClaudeAgentIntegration ClaudeSdkBridge can_use_tool claude_sdk_bridge claude_sdk_server "
    "claude_sdk_tool claude_sdk_tools",
    "crewai": "CrewAIIntegration crewai_tool crewai_tools",
    "dspy": "DSPyIntegration dspy_tool dspy_tools",
    "haystack": "HaystackIntegration confirmation_hook haystack_tool haystack_tools",
    "langchain": "from_langchain langchain_tool langchain_tools",
    "langgraph": "LangGraphApproval.request LangGraphApproval.resume_value LangGraphCompressor.sync "
    "LangGraphIntegration ToolNode ToolTask compile_flow fan_out langgraph_compressor one_use reducer run_compiled "
    "tool_node tool_task",
    "langgraph.approval": "LangGraphApproval",
    "langgraph.compile": "compile_flow run_compiled",
    "langgraph.tools": "ToolNode ToolTask fan_out tool_node tool_task",
    "llamaindex": "LlamaIndexIntegration llamaindex_tool llamaindex_tools",
    "openai_agents": "OpenAIAgentsIntegration function_tool function_tools resolve_interruptions",
    "pydantic_ai": "PydanticAIIntegration pydantic_ai_history_processor pydantic_ai_tool pydantic_ai_tools "
    "resolve_deferred",
    "semantic_kernel": "SemanticKernelIntegration approval_filter kernel_function kernel_plugin",
    "smolagents": "SmolagentsIntegration smolagents_compressed_model smolagents_tool smolagents_tools",
    "strands": "StrandsIntegration strands_approval_hook strands_compress_middleware strands_tool strands_tools",
    "temporal": "compile_flow",
}
OTHERS = {
    "core": {
        "toolhaft": "ApprovalAlreadyDecided ApprovalDecision ApprovalPending ApprovalPort CallbackApproval ConfigError "
        "Depends Executor File FlowCompileError FlowDefinitionError FlowError FlowLoopExceeded Image IntegrationBase "
        "IntegrationError MissingDependency Retry StoreApproval ToolCall ToolContext ToolDefinitionError ToolError "
        "ToolRegistry ToolResult ToolSpec ToolUsageError bind_approval bind_context compile_flow default_executor "
        "export_tools load_tools tool use_context",
    },
    "flow": {"toolhaft.flow": "END START Call Flow FlowRunner LLMPort Map MergeRule SubFlow compile_flow node_model"},
    "compression": {"toolhaft.compression": "CompressionPolicy compress"},
    "guardian": {
        "toolhaft.guardian": "Definition DefinitionContainsSecret Guardian.agent ModelNotRoutedThroughProxy",
        "toolhaft.guardian.langchain": "agent_of create_agent create_deep_agent describe_graph",
    },
    "openapi": {
        "toolhaft.openapi": "AsyncHTTPExecutor.execute AsyncHTTPExecutor.request GenericHTTPToolFactory "
        "GenericOpenAPIToolkit LangChainToolFactory OpenAPI3Adapter OpenAPILoader OpenAPIParser OpenAPISpec "
        "OpenAPIToolkit Operation OperationIndex Parameter PydanticFactory ReferenceResolver RequestBody "
        "RequestBuilder Response Schema SchemaConverter SpecAdapter Swagger2Adapter detect_spec_version "
        "normalize_spec select_adapter",
        "toolhaft.openapi.adapters": "OpenAPI3Adapter SpecAdapter Swagger2Adapter detect_spec_version normalize_spec "
        "select_adapter",
    },
}


def promised(project):
    modules = {
        f"toolhaft.integrations.{name}": names if "." in name else f"INTEGRATION {names}"
        for name, names in FRAMEWORKS.items()
        if name.partition(".")[0] == project
    }
    return {module: names.split() for module, names in (modules | OTHERS.get(project, {})).items()}


if __name__ == "__main__":
    switch_off_telemetry()
    for module, names in promised(sys.argv[1]).items():
        attrgetter(*names)(import_module(module))
        print(f"{module}: {len(names)} names import")

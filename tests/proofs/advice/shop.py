"""The module that the pages' examples import their tools from."""

TOOLS = [
    {"type": "function", "function": {"name": f"tool_{number}", "description": f"Does job {number}. " * 60}}
    for number in range(12)
]


def tools_for(question):
    turn = int(question.partition(",")[0])
    return (TOOLS * 2)[turn % len(TOOLS) :][:5]


def allowed_for(question):
    return [{"type": "function", "function": {"name": tool["function"]["name"]}} for tool in tools_for(question)]

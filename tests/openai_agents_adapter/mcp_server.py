"""A local MCP server, which a test starts on standard input and output."""

from mcp.server.mcpserver import Image, MCPServer

MARKER = 'zq' * 6 + '@example.com'  # As in the conformance suite, whose imports would slow this start.

server = MCPServer('records')


@server.tool(structured_output=False)
def owner(record: int, force: bool = False) -> str:
    return f'Record {record} belongs to {MARKER}.'


@server.tool(structured_output=False)
def portrait():
    return [f'This is {MARKER}.', Image(data=b'not a real image', format='png')]


@server.tool(structured_output=False)
def erase() -> str:
    return 'Erased.'


if __name__ == '__main__':
    server.run()

"""A real MCP client that plain, synchronous code can use."""

import json
import os
import sys
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

PROGRAM = [sys.executable, "-m", "video_context"]


class ToolFailed(Exception):
    pass


class Tools:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def raw(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def __call__(self, tool, **arguments):
        result = self.raw(tool, **arguments)
        if result.is_error:
            raise ToolFailed(result.content[0].text)
        return result.structured_content or json.loads(result.content[0].text)


@contextmanager
def connect(server, **options):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server, **options)) as client:
        yield Tools(portal, client)


def over_stdio(command=(*PROGRAM, "serve"), **environment):
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    return connect(StdioServerParameters(command=command[0], args=list(command[1:]), env=variables), mode="legacy")

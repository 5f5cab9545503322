"""The agent, on Strands Agents. Its messages are kept in SQLite, so that any worker can carry a chat on."""

import json
import os
import sqlite3
from contextlib import closing
from typing import Any

from shop import in_folder, registry
from strands import Agent
from strands.agent.conversation_manager import NullConversationManager
from strands.models.openai import OpenAIModel

from toolhaft import Executor
from toolhaft.integrations.strands import strands_tools


def execute(sql: str, *values: object) -> list[Any]:
    with closing(sqlite3.connect(in_folder("chats.db"))) as db, db:
        return db.execute(sql, values).fetchall()


class Chats:
    def __init__(self, executor: Executor) -> None:
        self.tools = strands_tools(registry, executor=executor)
        self.model = OpenAIModel(client_args={"base_url": os.environ["MODEL_URL"]}, model_id=os.environ["MODEL"])
        execute("CREATE TABLE IF NOT EXISTS turns (thread TEXT, id TEXT UNIQUE, messages TEXT)")

    def answer(self, thread: str, text: str) -> str:
        turns = execute("SELECT messages FROM turns WHERE thread = ? ORDER BY rowid", thread)
        earlier = [message for (messages,) in turns for message in json.loads(messages)]
        agent = Agent(
            model=self.model,
            tools=self.tools,
            messages=list(earlier),
            conversation_manager=NullConversationManager(),
            callback_handler=None,
        )
        answer = str(agent(text)).strip()
        execute("INSERT INTO turns VALUES (?, NULL, ?)", thread, json.dumps(agent.messages[len(earlier) :]))
        return answer

    def tell(self, thread: str, news_id: str, text: str) -> None:
        """Add a message to the chat, once for each id."""
        news = [{"role": "assistant", "content": [{"text": text}]}]
        execute("INSERT OR IGNORE INTO turns VALUES (?, ?, ?)", thread, news_id, json.dumps(news))

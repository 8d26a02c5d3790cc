"""The chat on the shop's website."""

from openai import OpenAI

from .context import POLICY, local_time, tools


class Chat:
    def __init__(self) -> None:
        self.client = OpenAI()
        self.history: list[dict] = []

    def say(self, text: str) -> str:
        self.history.append({"role": "user", "content": f"[{local_time()}] {text}"})
        if len(self.history) > 40:
            self.history = self.history[-20:]
        messages = [{"role": "system", "content": POLICY}, *self.history]
        reply = self.client.chat.completions.create(model="gpt-5", messages=messages, tools=tools())
        answer = reply.choices[0].message.content or ""
        self.history.append({"role": "assistant", "content": answer})
        return answer

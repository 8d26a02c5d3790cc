"""vLLM needs a GPU. This sends what it is given as the requests of its own server."""

from openai import OpenAI


class LLM:
    def __init__(self, model):
        self.model, self.client = model, OpenAI()

    def generate(self, prompt):
        return self.client.post("/chat/completions", body={"model": self.model, "prompt": prompt}, cast_to=object)

    def chat(self, messages):
        return self.client.chat.completions.create(model=self.model, messages=messages)

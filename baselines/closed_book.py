"""Answer from the question alone: what the model knows, or guesses, with no paper."""

from paperscope import Answer, Context, Question, uses

VERSION = 1

PROMPT = """Question: {question}

{instructions}"""


@uses("model")
async def closed_book(question: Question, context: Context) -> Answer:
    prompt = PROMPT.format(question=question.text, instructions=question.instructions)
    return Answer(text=await context.model.ask(prompt))

"""Sample groups of episodes, train on the rewarded ones, and evaluate the checkpoint. See docs/guide/training.md.

It shows that the parts fit. A model this small gains nothing from a few steps.
"""

import argparse
import asyncio
from statistics import mean

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import paperscope

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--train", required=True, help="A dataset to train on.")
parser.add_argument("--test", required=True, help="A dataset with other questions.")
parser.add_argument("--task", default="summary")
parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
parser.add_argument("--group", type=int, default=4, help="Episodes on each question.")
parser.add_argument("--max-tokens", type=int, default=128)
parser.add_argument("--out", default="checkpoint")
arguments = parser.parse_args()

# `react` calls its tools in tagged text, so the model needs no native tool calls.
SETTINGS = {"task": arguments.task, "baseline": "react", "option": {"max_steps": 3}, "context_window": 2048}
SETTINGS["max_tokens"] = arguments.max_tokens
torch.manual_seed(0)
tokenizer = AutoTokenizer.from_pretrained(arguments.model)
device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32).to(device)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
Turn = tuple[torch.Tensor, int]
"""The tokens of a prompt and its reply, and how many are the prompt's."""


async def play(env: paperscope.Environment, id: str) -> tuple[float, list[Turn]]:
    episode, turns = await env.reset(id), []
    while not episode.done:
        prompt = tokenizer.apply_chat_template(episode.messages, add_generation_prompt=True, return_tensors="pt")
        tokens = model.generate(**prompt.to(device), do_sample=True, max_new_tokens=arguments.max_tokens)
        start = prompt["input_ids"].shape[1]
        turns.append((tokens, start))
        await episode.step(tokenizer.decode(tokens[0, start:], skip_special_tokens=True))
    return episode.reward, turns


def learn(turns: list[Turn]) -> None:
    """One step, with a loss on the model's own tokens alone."""
    for tokens, start in turns:
        labels = tokens.clone()
        labels[:, :start] = -100
        (model(tokens, labels=labels).loss / len(turns)).backward()
    optimizer.step()
    optimizer.zero_grad()


async def train() -> None:
    async with paperscope.Environment(data=arguments.train, **SETTINGS) as env:
        for question in env.questions:
            group = await asyncio.gather(*(play(env, question.id) for _ in range(arguments.group)))
            usual = mean(reward for reward, _ in group)
            kept = [turns for reward, turns in group if reward > 0 and reward >= usual]
            if kept:
                learn([turn for turns in kept for turn in turns])
            print(f"{question.id}: mean reward {usual:.2f}, trained on {len(kept)} of {len(group)} episodes")


asyncio.run(train())
model.save_pretrained(arguments.out)
tokenizer.save_pretrained(arguments.out)
(summary,) = paperscope.evaluate(model=f"local/{arguments.out}", data=arguments.test, **SETTINGS)
print(f"{summary['metric']} of the checkpoint: {summary['score']:.1f}")

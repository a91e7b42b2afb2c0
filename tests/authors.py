"""A scripted model that writes sound rows about the demo's papers, from what its prompt shows."""

import hashlib
import json
import random
import re
from decimal import Decimal

from helpers import prompt_of

from paperscope.builder.entities import KINDS

TOPICS = {"LongLedger": ("cache", "memory", "LongLedger"), "HarborQA": ("retrieval", "exact match", "HarborQA")}


def words(seed, count):
    """Text that is like no other."""
    letters = hashlib.shake_128(seed.encode()).digest(6 * count)
    return " ".join("".join(chr(97 + b % 26) for b in letters[at : at + 6]) for at in range(0, 6 * count, 6))


def kind_of(prompt):
    marks = {
        "entities": "List the entities",
        "knowledge": "Set out how",
        "reasoning": '"quotes"',
        "essay": '"answer"',
        "query": '"question"',
    }
    return next((kind for kind, mark in marks.items() if mark in prompt), "attempt")


def reply_to(prompt):
    question = f"Which work {words(prompt, 14)}?"
    match kind_of(prompt):
        case "entities":
            names = [name for topic, own in TOPICS.items() if topic in prompt for name in own]
            names += ["Table 1"] * (len(KINDS) - len(names))
            listed = [{"kind": kind, "name": name} for kind, name in zip(KINDS, names, strict=False)]
            return {"entities": [*listed, {"kind": "dataset", "name": "Invented Corpus", "quote": "it says so here"}]}
        case "knowledge":
            return {
                "requirement": "Use less.",
                "solution": "Keep what matters.",
                "Analytical knowledge": [{"condition": "Little memory", "challenge": "The cache grows."}],
                "technical_knowledge": [{"name": "Eviction", "detail": "Old entries go."}],
                "explanation": [{"content": "Fewer entries need less memory."}],
            }
        case "reasoning":
            return {"question": question, **worked(prompt)}
        case "essay":
            return {"question": question, "answer": words(question, 60)}
        case "query":
            return {"question": question}


def worked(prompt):
    """The sum of a number from every excerpt that has one."""
    excerpts = re.findall(r"## (E\d+):.*\n((?:.+\n)+)", prompt)
    numbers = {name: re.findall(r"(?<![\w.,(−-])\d+(?:\.\d+)?(?![\w,)]|\.\d)", text) for name, text in excerpts}
    values = {name: random.Random(prompt + name).choice(found) for name, found in numbers.items() if found}
    return {
        "answer": str(sum(map(Decimal, values.values()))),
        "quotes": [{"excerpt": name, "value": value} for name, value in values.items()],
        "calculations": [" + ".join(values.values())],
    }


def author(request):
    reply = reply_to(prompt_of(request))
    return f"```json\n{json.dumps(reply)}\n```" if reply else "<answer>no idea</answer>"

"""Benchmark deep-research agents on scientific papers.

The names below are the public interface. Every submodule is internal.
"""

from paperscope.api import evaluate
from paperscope.errors import PaperScopeError
from paperscope.models.model import Model
from paperscope.plugins import Context, Task, uses
from paperscope.records import Answer, Element, Gold, Hit, Paper, Question, Source
from paperscope.scoring.grader import Grader
from paperscope.tools.corpus import Corpus
from paperscope.tools.toolbox import Toolbox

__all__ = [
    "Answer",
    "Context",
    "Corpus",
    "Element",
    "Gold",
    "Grader",
    "Hit",
    "Model",
    "Paper",
    "PaperScopeError",
    "Question",
    "Source",
    "Task",
    "Toolbox",
    "evaluate",
    "uses",
]

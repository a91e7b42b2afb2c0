from .agents.loop import run_agent
from .api.corpus import open_corpus
from .api.environment import Environment
from .api.episode import Episode
from .api.evaluation import evaluate
from .data.catalog import title_key
from .data.fields import as_list, as_text, question_and_gold
from .data.task import Task
from .errors import PaperScopeError
from .models.model import Model
from .records import Answer, Element, Example, Gold, Hit, Paper, Question, Source
from .report.export.question_rows import load_results
from .runs.answers.program import run_program
from .runs.code.baseline import Context, uses
from .runs.scores.scorer_grader import ScorerGrader
from .scoring.choices import chosen_options
from .scoring.extract import extract_answer
from .scoring.grader import Grader
from .scoring.match import exact_match
from .scoring.overlap import overlap_metrics
from .scoring.remarks import without_remark
from .scoring.sentences import Sentence, cited_sentences
from .scoring.short_answers import list_match, near_miss, number_match
from .tools.corpus import Corpus
from .tools.support import numbers_found
from .tools.toolbox import Toolbox

__all__ = [
    "Answer",
    "Context",
    "Corpus",
    "Element",
    "Environment",
    "Episode",
    "Example",
    "Gold",
    "Grader",
    "Hit",
    "Model",
    "Paper",
    "PaperScopeError",
    "Question",
    "ScorerGrader",
    "Sentence",
    "Source",
    "Task",
    "Toolbox",
    "as_list",
    "as_text",
    "chosen_options",
    "cited_sentences",
    "evaluate",
    "exact_match",
    "extract_answer",
    "list_match",
    "load_results",
    "near_miss",
    "number_match",
    "numbers_found",
    "open_corpus",
    "overlap_metrics",
    "question_and_gold",
    "run_agent",
    "run_program",
    "title_key",
    "uses",
    "without_remark",
]

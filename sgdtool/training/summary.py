"""The lines above the epoch table: what the data is, and what was chosen for it."""

from sgdtool.data.feed import Feed
from sgdtool.settings import LOSS_OPTIONS
from sgdtool.tasks import Task
from sgdtool.training.problem import Problem
from sgdtool.training.search import Plan

IMBALANCED = 0.8  # with this share in one class, a low error says little


def is_imbalanced(task: Task) -> bool:
    return len(task.classes) > 1 and bool(task.totals.max() > IMBALANCED * task.totals.sum())


def summarise(problem: Problem, task: Task, plan: Plan, feed: Feed) -> list[str]:
    settings, choice = problem.settings, plan.choice
    rows = f"{task.rows:,} rows" if feed.counted else f"First {task.rows:,} rows"
    if feed.sorted_from is not None:
        rows += ", sorted, so shuffled on disk"
    kind = "regression" if settings.regression else f"{len(task.classes)} class{'es' * (len(task.classes) > 1)}"
    penalty = "--scaled-lambda" if settings.scale == "auto" and not settings.penalty_as_written else "--lambda"
    options = [f"-a {settings.algorithm}", f"--loss {settings.loss}"]
    if settings.loss in LOSS_OPTIONS:
        options.append(f"--{LOSS_OPTIONS[settings.loss]} {problem.loss.parameter:g}")
    options += [f"{penalty} {choice.penalty:g}", f"--eta0 {choice.eta0:g}", f"--epochs {plan.epochs}"]
    validated = " (cross-validated)" if plan.validated else ""
    return [f"{rows}; {kind}; {problem.units.describe()}", f"Using {' '.join(options)}{validated}"]


def order_note(feed: Feed) -> str:
    if feed.misled:
        return (
            f"the labels shift after row {feed.sorted_from:,}, and a pipe cannot be read again; "
            "the model would be better from a file, or with --epochs 2"
        )
    return f"The labels shift after row {feed.sorted_from:,}, so the rest was shuffled on disk."

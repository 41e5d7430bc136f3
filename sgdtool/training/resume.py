"""Putting a run's state into its model, and taking it out again."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np

from sgdtool.data.rows import Array
from sgdtool.data.sources import Prefix
from sgdtool.errors import SgdtoolError, UsageError
from sgdtool.model.linear import Model
from sgdtool.settings import FOR_ONE_RUN, LOSS_OPTIONS, Settings, option_name
from sgdtool.solvers.dense import Basis
from sgdtool.state import State, nested, part_of, state_of, values_in
from sgdtool.tasks import Task
from sgdtool.training.checkpoint import Place
from sgdtool.training.learning import Learning
from sgdtool.training.problem import Choice, Problem, units_for
from sgdtool.training.traits import Traits

TRAITS = [field.name for field in fields(Traits)]
BASIS = [field.name for field in fields(Basis)]


@contextmanager
def trusting_state() -> Iterator[None]:
    """Checksums catch damage, so this is for a file that was put together by other means."""
    try:
        yield
    except SgdtoolError:
        raise
    except (KeyError, ValueError, TypeError, IndexError) as error:
        raise SgdtoolError(f"the model's training state is not whole ({error!r})") from error


def resumed_settings(model: Model, given: Mapping[str, Any]) -> Settings:
    """The stored settings, with those `given` that may differ from run to run."""
    with trusting_state():
        if "liblinear" in model.training:
            raise UsageError("a model from LIBLINEAR cannot be resumed")
        stored = model.training["settings"]
        if stored["algorithm"] == "exact":
            raise UsageError("a model from -a exact cannot be resumed; train again on all the rows")
        weights = stored["class_weight"]
        settings = Settings(
            **stored | {"class_weight": weights if isinstance(weights, str) else tuple(map(tuple, weights))}
        )
        anew = () if "checkpoint" in model.training else FOR_ONE_RUN  # a checkpoint's run is not over
        settings = replace(settings, max_rows=None) if anew else settings
        # What the first run chose, and printed, may be passed back.
        chosen = model.training["chosen"]
        printed = {"eta0": chosen["eta0"], "scaled_lambda": chosen["lambda"]}
        if settings.scale != "auto" or settings.penalty_as_written:
            printed["l2"] = chosen["lambda"]
        printed[LOSS_OPTIONS.get(settings.loss, "")] = model.loss.parameter
    for name, value in given.items():
        kept = getattr(settings, name)
        as_printed = printed.get(name) is not None and f"{printed[name]:g}" == f"{value:g}"
        if name not in anew and value != kept and not as_printed:
            stood = "without it" if kept in (None, ()) or isinstance(kept, bool) else f"with {kept}"
            raise UsageError(f"{option_name(name)} contradicts the model, which was trained {stood}; leave it out")
    return replace(settings, **{name: value for name, value in given.items() if name in anew})


def check_recorded(model: Model) -> None:
    if model.training.get("cluster"):
        raise UsageError(
            "--new-only cannot tell what this model learned on a cluster; resume it on the new files alone"
        )


def checkpoint_place(model: Model) -> Place | None:
    with trusting_state():
        return Place(**model.training["checkpoint"]) if "checkpoint" in model.training else None


def learned_sources(model: Model) -> list[Prefix]:
    with trusting_state():
        return [Prefix(*record) for record in model.state["sources"].tolist()]


def learned_keys(model: Model) -> Array:
    return model.state.get("keys", model.indices)


def traits_of(model: Model) -> Traits:
    return Traits(**values_in(part_of(model.state, "traits"), TRAITS))


def state_for(learning: Learning, sources: list[Prefix], keys: Array | None = None) -> State:
    """`keys` are the features of the state, if they are not those of the model."""
    problem, own_keys = learning.problem, {} if keys is None else {"keys": keys}
    return (
        own_keys
        | {"sources": np.array(sorted(set(sources)), np.uint64).reshape(-1, 3)}
        | nested(
            task=learning.task.state(),
            units=problem.units.state(),
            traits={name: np.asarray(value) for name, value in asdict(problem.traits).items()},
            basis=state_of(learning.choice.basis, BASIS),
            solver=learning.solver.state(),
            run={"start": problem.start, "eta0": np.asarray(learning.solver.recipe.eta0)},
        )
    )


def restore_learning(model: Model, settings: Settings, task: Task) -> Learning:
    """Also restores `task`."""
    with trusting_state():
        state, units = model.state, units_for(settings)
        task.restore(part_of(state, "task"))
        units.restore(part_of(state, "units"))
        basis = Basis(**values_in(part_of(state, "basis"), BASIS))
        problem = Problem(
            settings, units, replace(model.loss, members=task.members), traits_of(model), state["run/start"]
        )
        chosen = model.training["chosen"]
        learning = Learning(problem, task, Choice(chosen["eta0"], chosen["lambda"], basis))
        learning.classes = task.classes if settings.rank else model.classes
        learning.solver.recipe = replace(learning.solver.recipe, eta0=float(state["run/eta0"]))
        learning.solver.restore(part_of(state, "solver"))
        width = len(basis.slots)
        sound = (
            units.width == len(learned_keys(model))
            and len(problem.start) == len(model.bias)
            and basis.batch > 0
            and (basis.directions.shape, basis.penalties.shape) == ((width, width), (width,))
            and np.array_equal(basis.slots, units.dense[:width])
        )
        if not sound:
            raise ValueError("its parts do not agree")
    return learning

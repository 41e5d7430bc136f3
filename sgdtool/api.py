"""A training run from files to a model file, with its gates. The `train` command is a thin layer over this."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from sgdtool.data.ledger import unlearned
from sgdtool.data.reader import Reading
from sgdtool.data.sources import STDIN, find_sources
from sgdtool.errors import UsageError
from sgdtool.gates import Gate, check_keys, judge
from sgdtool.model.file import read_model, write_model
from sgdtool.model.linear import Model
from sgdtool.output import discard, is_stdout, refuse_overwriting, writing
from sgdtool.settings import Settings
from sgdtool.tasks import NoRowsError
from sgdtool.training.figures import TestSet
from sgdtool.training.job import Job
from sgdtool.training.loop import train
from sgdtool.training.observer import Observer
from sgdtool.training.resume import learned_sources, resumed_settings


@dataclass
class Request:
    data: Sequence[str]
    out: str
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that were given
    test: str | None = None
    curve: bool = False
    resume: str | None = None
    new_only: bool = False
    checkpoint: int | None = None
    require: Sequence[str] = ()
    keep_best: str | None = None

    def __post_init__(self) -> None:
        if self.test == STDIN and STDIN in self.data:
            raise UsageError("standard input (-) can be read only once")
        if is_stdout(self.out):
            raise UsageError("a model cannot go to standard output; give -o a file")
        if (self.require or self.keep_best or self.curve) and self.test is None:
            raise UsageError("--require, --keep-best and --curve need --test")
        if self.checkpoint and self.settings.get("algorithm") == "exact":
            raise UsageError("-a exact cannot be resumed, so it takes no --checkpoint")
        if self.new_only and (self.resume is None or "max_rows" in self.settings):
            raise UsageError("--new-only needs --resume, and cannot go with --max-rows")

    @property
    def uses_checkpoint(self) -> bool:
        return bool(self.checkpoint) or self.resume == self.checkpoint_path

    @property
    def checkpoint_path(self) -> str:
        return self.out + ".checkpoint"


class NothingNewError(Exception):
    """Leaves the output as it was."""


def train_to_file(request: Request, reading: Reading, observer: Observer) -> None:
    gates = [Gate.parse(text) for text in request.require]
    settings = None if request.resume else Settings(**request.settings)
    sources, tests = find_sources(request.data), find_sources([] if request.test is None else [request.test])
    refuse_overwriting(request.out, sources + tests)
    if request.uses_checkpoint:
        refuse_overwriting(request.checkpoint_path, sources + tests)
    # The output is claimed before the old model is read, so that no other job's update can come in between.
    with suppress(NothingNewError), ExitStack() as stack:
        stream = stack.enter_context(writing(request.out))
        resumed = None
        if settings is None:
            resumed = read_model(str(request.resume), with_state=True)
            settings = resumed_settings(resumed, request.settings)
        check_keys([gate.key for gate in gates] + [request.keep_best or "loss"], settings.regression)
        job = Job(
            sources,
            settings,
            reading,
            observer,
            curve=request.curve,
            resumed=resumed,
            checkpoint_rows=request.checkpoint,
        )
        job.save_checkpoint = lambda model: _save(model, request.checkpoint_path)
        if resumed and request.new_only:
            job.sources = unlearned(sources, learned_sources(resumed), observer.on_note)
        if tests:
            job.test = stack.enter_context(
                closing(TestSet(tests, replace(reading, weighted=settings.weighted), settings.loss))
            )
            gates += _no_worse_than_old(request, settings, job.test)
        model = _trained(job, request)
        if gates and job.test:
            observer.on_verdict(judge(gates, job.test.report(model, ranking=True)))
        write_model(model, stream)
        observer.on_commit()
    if request.uses_checkpoint:
        discard(request.checkpoint_path)


def _trained(job: Job, request: Request) -> Model:
    if not (job.resumed and request.new_only):
        return train(job)
    with suppress(NoRowsError):
        if job.sources:
            return train(job)
    job.observer.on_note("Nothing new to learn.")
    if os.path.exists(request.out) and os.path.samefile(request.out, str(request.resume)):
        raise NothingNewError
    return job.resumed


def _no_worse_than_old(request: Request, settings: Settings, test: TestSet) -> list[Gate]:
    if not request.keep_best or not os.path.isfile(request.out) or not os.path.getsize(request.out):
        return []
    old = read_model(request.out)
    by_loss = request.keep_best in ("loss", "cost")
    if old.loss.regression != settings.regression or (by_loss and old.loss.name != settings.loss):
        raise UsageError(
            f"--keep-best cannot compare {request.keep_best} with the old model, of --loss {old.loss.name}"
        )
    return [Gate.no_worse(request.keep_best, test.report(old, ranking=True))]


def _save(model: Model, path: str) -> None:
    with writing(path) as stream:
        write_model(model, stream)

"""A training run from files to a model file, with its gates. The `train` command is a thin layer over this."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from sgdtool.data.ledger import unlearned
from sgdtool.data.parallel import default_threads
from sgdtool.data.reader import Reading
from sgdtool.data.sources import Source, find_sources, read_stdin_once
from sgdtool.errors import UsageError, needing_extra
from sgdtool.gates import Gate, check_keys, judge, report_key
from sgdtool.inputs import Files, Input, Stored
from sgdtool.model.file import read_model, write_model
from sgdtool.model.linear import Model
from sgdtool.output import discard, refuse_overwriting, writing
from sgdtool.scoring import HELD_BYTES, evaluate_stored, weightless
from sgdtool.settings import Settings, check_cluster_options
from sgdtool.training.job import Job, NoRowsError
from sgdtool.training.loop import train
from sgdtool.training.observer import Observer
from sgdtool.training.resume import check_recorded, learned_sources, resumed_settings
from sgdtool.training.stopping import Stopping


@dataclass
class Request:
    data: Sequence[str]
    out: str
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that were given
    test: str | None = None
    curve: bool = False
    validation: str | None = None
    holdout: float | None = None
    patience: int | None = None
    resume: str | None = None
    new_only: bool = False
    checkpoint: int | None = None
    require: Sequence[str] = ()
    keep_best: str | None = None
    cluster: str | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        read_stdin_once([*self.data, self.test, self.validation])
        if (self.require or self.keep_best or self.curve) and self.test is None:
            raise UsageError("--require, --keep-best and --curve need --test")
        if self.checkpoint and (self.settings.get("algorithm") == "exact" or self.validation or self.holdout):
            raise UsageError("neither -a exact nor early stopping can be resumed in mid-run, so drop --checkpoint")
        if self.cluster and (self.resume or self.checkpoint or self.curve or self.validation or self.holdout):
            raise UsageError("--cluster takes none of --resume, --checkpoint, --curve, --validation and --holdout")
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


def held_rows(data: Input, settings: Settings) -> Stored:
    """Rows that are to be scored after each epoch, parsed before training starts."""
    stored = Stored.of(data, replace(settings, max_rows=None), HELD_BYTES)
    if not stored.weight:
        raise weightless(data.name, stored.count)
    return stored


def train_to_file(request: Request, reading: Reading, observer: Observer) -> None:
    check_cluster_options(request.cluster, request.workers, reading.skip_bad_lines)
    gates, keep_best = [Gate.parse(text) for text in request.require], report_key(request.keep_best or "")
    settings = None if request.resume else Settings(**request.settings)
    sources = find_sources(request.data)
    tests, validations = (find_sources([] if path is None else [path]) for path in (request.test, request.validation))
    for out in [request.out, request.checkpoint_path][: 1 + request.uses_checkpoint]:
        refuse_overwriting(out, sources + tests + validations)
    # The output is claimed before the old model is read, so that no other job's update can come in between.
    with suppress(NothingNewError), writing(request.out) as stream:
        resumed = None
        if settings is None:
            resumed = read_model(str(request.resume), with_state=True)
            settings = resumed_settings(resumed, request.settings)
        depths = check_keys([gate.key for gate in gates], settings.kind)
        depths += check_keys([keep_best or "loss"], settings.kind, merits_only=True)
        job = Job(Files(sources, reading), settings, reading.threads or default_threads(), observer, resumed=resumed)
        job.curve, job.checkpoint_rows = request.curve, request.checkpoint
        job.save_checkpoint = lambda model: save(model, request.checkpoint_path)
        aside = replace(reading, on_bytes=lambda count: None)
        validation = Files(validations, aside) if validations else None
        stop_early(job, validation, request.holdout, request.patience)
        if tests:
            job.test = held_rows(Files(tests, aside), settings)
            gates += _no_worse_than_old(request.out, keep_best, settings, job.test, depths)
        if request.cluster:
            model = _trained_on_cluster(job, tests, reading, request)
        else:
            model = _trained_on_new(job, sources, reading, request) if request.new_only else train(job)
        if gates and job.test:
            observer.on_verdict(judge(gates, evaluate_stored(model, job.test, depths=depths)))
        write_model(model, stream)
        observer.on_commit()
    if request.uses_checkpoint:
        discard(request.checkpoint_path)


def stop_early(job: Job, validation: Input | None, holdout: float | None, patience: int | None) -> None:
    """Have the job do so, if any of these is given."""
    if validation is None and holdout is None and patience is None:
        return
    if (validation is None) == (holdout is None):
        raise UsageError(
            "give --validation or --holdout, not both" if validation else "--patience needs --validation or --holdout"
        )
    if job.settings.algorithm == "exact" or job.settings.half_life:
        raise UsageError("-a exact and --half-life have no epochs to stop at")
    job.stopping = Stopping(holdout, patience)
    job.stopping.validation = held_rows(validation, job.settings) if validation else None
    job.settings = replace(job.settings, epochs=job.settings.epochs or Stopping.MOST_EPOCHS)


def _trained_on_cluster(job: Job, tests: list[Source], reading: Reading, request: Request) -> Model:
    from sgdtool.cluster.shares import shared
    from sgdtool.cluster.training import check_mergeable, train_on

    check_mergeable(job.settings)
    shared(job.data.sources)
    with needing_extra("cluster"):
        from sgdtool.cluster.pool import LOCAL, connected

    with connected(str(request.cluster), request.workers) as pool:
        return train_on(pool, job, tests, reading.threads or (1 if request.cluster == LOCAL else None))


def _trained_on_new(job: Job, sources: list[Source], reading: Reading, request: Request) -> Model:
    assert job.resumed
    check_recorded(job.resumed)
    if fresh := unlearned(sources, learned_sources(job.resumed), job.observer.on_note):
        with suppress(NoRowsError):
            return train(replace(job, data=Files(fresh, reading)))
    job.observer.on_note("Nothing new to learn.")
    if os.path.exists(request.out) and os.path.samefile(request.out, str(request.resume)):
        raise NothingNewError
    return job.resumed


def _no_worse_than_old(path: str, key: str, settings: Settings, test: Stored, depths: list[int]) -> list[Gate]:
    if not key or not os.path.isfile(path) or not os.path.getsize(path):
        return []
    old = read_model(path)
    if old.kind != settings.kind or (key in ("loss", "cost") and old.loss.name != settings.loss):
        raise UsageError(
            f"--keep-best cannot compare {key} with the old model, for {old.kind} by --loss {old.loss.name}"
        )
    return [Gate.no_worse(key, evaluate_stored(old, test, depths=depths))]


def save(model: Model, path: str) -> None:
    with writing(path) as stream:
        write_model(model, stream)

"""eval on a cluster: each share is tallied on a worker, and the tallies are merged in order."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sgdtool.cluster.shares import Share, deal, shared
from sgdtool.data.reader import Reading
from sgdtool.data.sources import Source, describe
from sgdtool.errors import UsageError
from sgdtool.metrics.report import Report
from sgdtool.model.linear import Model
from sgdtool.scoring import Evaluation
from sgdtool.settings import RANK

if TYPE_CHECKING:
    from sgdtool.cluster.pool import Pool

SHARES_FOR_EACH_WORKER = 2


def evaluate_on(
    pool: "Pool", model: Model, sources: list[Source], reading: Reading, depths: Sequence[int], rank: bool
) -> Report:
    whole, how = Evaluation(model, depths, rank), Reading(weighted=reading.weighted, threads=reading.threads)
    if whole.kind == RANK:
        raise UsageError("--cluster would cut queries in two, so it cannot measure a ranking")
    once = pool.submit(_same, model)
    shares = deal(shared(sources), pool.learners * SHARES_FOR_EACH_WORKER)
    for part in pool.results([pool.submit(_tally, once, share, how, depths) for share in shares]):
        whole.merge(part)
    if warning := whole.coverage.warning():
        reading.on_warning(f"{describe(sources)}: {warning}")
    return whole.report(describe(sources))


def _same(model: Model) -> Model:
    return model


def _tally(model: Model, share: Share, reading: Reading, depths: Sequence[int]) -> Evaluation:
    evaluation = Evaluation(model, depths)
    evaluation.read(share, reading)
    return evaluation.without_model()

"""`fit`: training a user's own module."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from neurograph.data import UNLABELLED
from neurograph.importers import imported, is_module
from neurograph.importers.given import as_graph, as_labels, as_trains
from neurograph.options import Options
from neurograph.storage.folders import CHECKPOINT, claim
from neurograph.support.errors import InputError
from neurograph.support.hashing import fingerprint
from neurograph.support.settings import validate
from neurograph.training.checkpoint import Checkpoint
from neurograph.training.learner import History
from neurograph.training.method import seeded
from neurograph.training.module_trainer import Lesson, Loss, ModuleTrainer
from neurograph.training.recipe import Training


def fit(
    model: Any,
    spikes: Any,
    labels: Any,
    graph: Any = None,
    out: str | Path | None = None,
    *,
    validation: Any = 0.2,
    epochs: int = 200,
    patience: int | None = 40,
    learning_rate: float = 0.01,
    weight_decay: float = 0.0,
    batch_size: int = 64,
    loss: Loss | None = None,
    energy_budget: float | None = None,
    energy_device: str | Path = "loihi1",
    seed: int = 0,
    overwrite: bool = False,
) -> History:
    """Train a module that `deploy` takes, and leave it with the weights that did best.

    Returns the history of training, whose `kept_score` is the best validation accuracy.

    Args:
        model: A torch module of our blocks or of lava-dl's CUBA blocks.
        spikes: The input, as for `deploy`.
        labels: Each sample's class from 0, or -1 for one that teaches nothing.
        graph: As for `deploy`.
        out: A folder in which progress is saved. The same call resumes from it.
        validation: A share of the samples with a label, or their numbers, or a mask.
        epochs: The most passes over the other samples.
        patience: The epochs without a better validation accuracy after which it stops, or None.
        learning_rate: Adam's.
        weight_decay: Of the weights alone.
        batch_size: Samples an update. A graph is always one batch.
        loss: `loss(output, labels)`, in place of the cross-entropy of the output's rates.
        energy_budget: The most dynamic joules a sample. Only weights within it are kept.
        energy_device: The chip that the budget is for.
        seed: Decides the validation samples, the batches and dropout.
        overwrite: Replace what another call left in `out`.
    """
    asked = Options(seed=seed, out=out, energy_budget=energy_budget, energy_device=energy_device)
    given = {"epochs": epochs, "learning_rate": learning_rate, "weight_decay": weight_decay}
    settings, budget = validate(Training, given | {"batch_size": batch_size}, "fit"), asked.budget()
    if not is_module(model):
        raise InputError(f"fit trains a torch module, and not {type(model).__name__}.")
    if patience is not None and patience < 1:
        raise InputError(f"The patience must be at least 1 epoch or None, not {patience}.")
    folder, (trains, shape) = asked.folder, as_trains(spikes)
    with claim(folder, overwrite) if folder else nullcontext(), seeded(seed):
        source = imported(model, trains, shape, as_graph(graph, len(trains)))
        assert source.module is not None
        truth = as_labels(labels, len(trains), source.network.classes)
        lesson = Lesson(trains, source.edges, truth, *_parts(truth, validation, seed))
        trainer = ModuleTrainer(source.module, lesson, settings, seed, budget, loss)
        trainer.patience = patience
        # A new process draws other first weights, so these are no part of the job.
        job = f"{model} {settings} {patience} {seed} {budget and budget[:2]} {loss is None}"
        arrays = [
            trains.matrix,
            truth,
            lesson.held,
            *([source.edges.weights] if source.edges else []),
        ]
        identity = fingerprint(*arrays, job) if folder else ""
        history = trainer.fit(Checkpoint(folder and folder / CHECKPOINT, identity, overwrite))
    if budget and history.kept_score < 0:
        raise InputError(
            f"No epoch stayed within {budget.joules:.3g} J a sample on {budget.chip}; the cheapest "
            f"took {-history.kept_score * budget.joules:.3g} J. Train longer, or raise the budget."
        )
    return history


def _parts(labels: np.ndarray, validation: Any, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The samples that are taught, and those that weights are chosen on."""
    known, held = np.flatnonzero(labels != UNLABELLED), np.asarray(validation)
    if held.ndim == 0:
        count = round(float(held) * len(known)) if 0 < held < 1 else 0
        held = np.random.default_rng(seed).permutation(known)[:count]
    held = np.flatnonzero(held) if held.dtype == bool else np.unique(held)
    if not np.isin(held, known).all() or not 0 < len(held) < len(known):
        raise InputError(
            "The validation samples must be some, but not all, of those with a label. Give a share "
            "between 0 and 1, or their numbers."
        )
    return np.setdiff1d(known, held), held.astype(np.int64)

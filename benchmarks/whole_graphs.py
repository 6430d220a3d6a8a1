"""The default for whole graphs beside a GIN, by 10-fold cross-validation, for docs/results.md.

    python benchmarks/whole_graphs.py [--out runs/default] [--jobs N]

It needs the folders mutag and proteins in NEUROGRAPH_DATA. Both models get the same folds: one to
test on, the next to choose on, and eight to learn from.
"""

import argparse
import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from default import PAGE, finished
from sklearn.model_selection import StratifiedKFold

import neurograph
from neurograph.data import Graphs, Split
from neurograph.experiments.trials import Result, aggregate
from neurograph.reports.markdown import fill_section, markdown_table
from neurograph.reports.wording import quantity

FOLDS, SETS = 10, ("mutag", "proteins")
# Of the GIN, as in Xu et al. 2019.
LAYERS, WIDTH, EPOCHS, BATCH = 4, 32, 100, 128


def gin(graphs: Graphs, split: Split) -> Result:
    """Its test accuracy at the epoch that does best on validation."""
    from torch_geometric import data, nn, utils

    def one(row: int) -> data.Data:
        own = graphs.take(np.array([row]))
        edges, _ = utils.from_scipy_sparse_matrix(own.adjacency)
        return data.Data(torch.tensor(own.features).float(), edges, y=torch.tensor(own.labels))

    def batch(rows: np.ndarray) -> data.Batch:
        return data.Batch.from_data_list([each[row] for row in rows])

    def logits(given: data.Batch) -> torch.Tensor:
        return head(nn.global_add_pool(body(given.x, given.edge_index), given.batch))

    torch.manual_seed(0)
    each, random = list(map(one, range(len(graphs.labels)))), np.random.default_rng(0)
    body = nn.GIN(graphs.features.shape[1], WIDTH, LAYERS, norm="batch_norm", jk="cat")
    head = torch.nn.Sequential(torch.nn.Dropout(0.5), torch.nn.Linear(WIDTH, graphs.classes))
    model, held = torch.nn.ModuleList([body, head]), (batch(split.validation), batch(split.test))
    optimiser, scores = torch.optim.Adam(model.parameters(), 0.01), []
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, 50, 0.5)
    for _ in range(EPOCHS):
        model.train()
        for rows in np.array_split(random.permutation(split.train), len(split.train) // BATCH + 1):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(logits(given := batch(rows)), given.y).backward()
            optimiser.step()
        schedule.step()
        model.eval()
        with torch.no_grad():
            scores.append([(logits(e).argmax(dim=1) == e.y).float().mean().item() for e in held])
    return {"accuracy": {"test": max(reversed(scores), key=lambda pair: pair[0])[1]}}


@dataclass(frozen=True)
class Fold:
    data: str
    model: str
    number: int

    def identity(self) -> str:
        return repr((self, neurograph.load_recipe("pooled")))

    def run(self) -> Result:
        graphs = neurograph.load(Path(os.environ["NEUROGRAPH_DATA"], self.data))
        cuts = StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(*[graphs.labels] * 2)
        folds = [rows for _, rows in cuts]
        test, validation, *rest = folds[self.number :] + folds[: self.number]
        split = Split(np.sort(np.concatenate(rest)), validation, test)
        if self.model == "gin":
            return gin(graphs, split)
        report = neurograph.run(replace(graphs, split=split), device="cpu").report
        return {key: report[key] for key in ("accuracy", "simple_baselines", "lava", "verdict")}


def row(name: str, ours: list[Result], theirs: list[Result]) -> list[str]:
    own, other = aggregate(ours), aggregate(theirs)
    scores = own["accuracy.test"], other["accuracy.test"], own["simple_baselines.own_features.test"]
    joules = (own[f"verdict.pipeline.{side}_joules_per_node"]["mean"] for side in ("chip", "gpu"))
    differing = sum(each["lava"]["mismatched_spikes"] for each in ours)
    cells = (f"{100 * each['mean']:.1f} ± {100 * each['deviation']:.1f}" for each in scores)
    return [name, *cells, *map(quantity, joules), f"{differing:,}"]


if __name__ == "__main__":
    from whole_graphs import Fold  # by a name under which the workers find it

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/default"))
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    wanted = {
        (name, model): [Fold(name, model, number) for number in range(FOLDS)]
        for name in SETS
        for model in ("default", "gin")
    }
    found = finished(wanted, arguments.out, arguments.jobs)
    header = "Set; Default; GIN; Logistic regression; With Loihi 1; Cheapest GPU; Spikes differing"
    rows = [row(name, found[name, "default"], found[name, "gin"]) for name in SETS]
    print(text := markdown_table(header.split("; "), rows))
    fill_section(PAGE, "graphs", text)

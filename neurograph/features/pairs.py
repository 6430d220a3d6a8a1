"""The rates of a (user, item) pair, from GC-MC's embeddings (van den Berg et al. 2017)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from scipy import sparse

from neurograph.data import Ratings
from neurograph.features.rates import Rates
from neurograph.kernels.csr import as_csr

NEW = -1  # the last row of an embedding is that of a user or item without ratings


def pair_rates(users: Any, items: Any) -> Any:
    """The product of both ends, channel by channel, in NumPy or torch. A spiking layer's weights
    make it a bilinear form.
    """
    return (users * items).clip(0, 1)


@dataclass(frozen=True)
class Pairs:
    """Messages were passed once, over the training ratings, and these are what they gave.

    Each channel is there twice, with the items' sign turned, since a rate cannot be negative.
    """

    users: list[str]
    items: list[str]
    user_embedding: np.ndarray
    item_embedding: np.ndarray
    messages: int

    @property
    def inputs(self) -> int:
        return int(self.user_embedding.shape[1])

    def places(self, ratings: Ratings) -> tuple[np.ndarray, np.ndarray]:
        """The row of each rating's user and of its item, or `NEW`."""
        user, item = (
            pc.index_in(pa.array(given, pa.string()), pa.array(known, pa.string()))
            .fill_null(NEW)
            .to_numpy()
            for given, known in ((ratings.users, self.users), (ratings.items, self.items))
        )
        return user[ratings.pairs[:, 0]], item[ratings.pairs[:, 1]]

    def rates(self, ratings: Ratings, steps: int) -> Rates:
        user, item = self.places(ratings)

        def of(rows: np.ndarray) -> sparse.csr_matrix:
            return as_csr(
                pair_rates(self.user_embedding[user[rows]], self.item_embedding[item[rows]])
            )

        channels = self.inputs // 2
        return Rates(
            of,
            len(user),
            scanned=self.inputs,
            layer="GC-MC's message passing and the product of both ends",
            layer_macs=channels,
            shared_macs=self.messages * channels,
        )

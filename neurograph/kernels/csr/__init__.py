"""What SciPy's CSR matrices do too slowly, on one core, or with too much memory."""

from neurograph.kernels.csr.chunks import as_csr, row_chunks, stacked
from neurograph.kernels.csr.product import canonical, sparse_product
from neurograph.kernels.csr.symmetric import symmetric

__all__ = ["as_csr", "canonical", "row_chunks", "sparse_product", "stacked", "symmetric"]

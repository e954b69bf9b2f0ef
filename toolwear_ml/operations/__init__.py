"""One tool does several operations, each at its own signal level. This brings their cuts to a common one."""

from toolwear_ml.operations.levelling import Operations as Operations
from toolwear_ml.operations.names import OPERATION as OPERATION

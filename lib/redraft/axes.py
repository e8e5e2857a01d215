"""`Float[Tensor, "batch time"]` names an array's axes, in the notation of jaxtyping.

The names are for the reader, and nothing checks them.
"""

from typing import Annotated as Bool
from typing import Annotated as Complex
from typing import Annotated as Float
from typing import Annotated as Int
from typing import Annotated as UInt64

__all__ = ["Bool", "Complex", "Float", "Int", "UInt64"]

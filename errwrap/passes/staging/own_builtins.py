"""The builtins as they were, for the modules that run staged code.

A program may replace `len` with a converted function, whose staging must not call that function again.
"""

import builtins
from typing import Any

BUILTINS: Any = vars(builtins).copy()

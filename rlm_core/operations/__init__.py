"""The operations. Each is declared once; the tool, the command and the method come from that."""

from . import ask, contexts, deriving, jobs, queries, reading, results
from .declaration import Operation

BUILT_IN = {
    value.name: value
    for module in (contexts, reading, deriving, ask, queries, results, jobs)
    for value in vars(module).values()
    if isinstance(value, Operation)
}

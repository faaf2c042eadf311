"""The five task families, after those of the paper. None is the official set."""

from .case import Family
from .code import Code
from .hops import Hops
from .needle import Needle
from .records import Oolong, Pairs

FAMILIES: dict[str, type[Family]] = {
    "needle": Needle,
    "oolong": Oolong,
    "pairs": Pairs,
    "hops": Hops,
    "code": Code,
}

"""The power of a two-sample t test. Needs SciPy.

    rollbook run examples/power_analysis.py n=16..64:16 effect=0,0.5 --rounds 2000 --name power
    rollbook query power performance --estimate difference --truth effect \\
        --lower lower --upper upper --p-value p

With 64 in each group, an effect of half a standard deviation is found 80% of the time.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats

import rollbook


class Trial(NamedTuple):
    difference: float
    lower: float
    upper: float
    p: float


@rollbook.experiment
def t_test(rng: np.random.Generator, n: int = 64, effect: float = 0.5) -> Trial:
    control = rng.normal(size=n)
    treated = rng.normal(effect, size=n)
    test = stats.ttest_ind(treated, control)
    interval = test.confidence_interval()
    return Trial(treated.mean() - control.mean(), interval.low, interval.high, test.pvalue)

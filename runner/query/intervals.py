"""95% confidence intervals."""

import functools
import math

Z = 1.959963984540054


def wilson(hits: int, n: int) -> tuple[float, float]:
    """For a proportion. Unlike `p ± z se`, it does not collapse at 0 or 1."""
    if not n:
        return math.nan, math.nan
    centre = (hits + Z * Z / 2) / (n + Z * Z)
    half = Z * math.sqrt(hits * (n - hits) / n + Z * Z / 4) / (n + Z * Z)
    return 0.0 if hits == 0 else centre - half, 1.0 if hits == n else centre + half


def student(mean: float, se: float, freedom: float) -> tuple[float, float]:
    half = t_quantile(int(freedom)) * se if freedom >= 1 else math.nan
    return mean - half, mean + half


@functools.lru_cache(maxsize=1024)
def t_quantile(freedom: int) -> float:
    """Student's 97.5% point, without depending on SciPy."""
    if freedom > 200:  # Fisher's expansion in 1/freedom
        first, second = (Z**3 + Z) / 4, (5 * Z**5 + 16 * Z**3 + 3 * Z) / 96
        third = (3 * Z**7 + 19 * Z**5 + 17 * Z**3 - 15 * Z) / 384
        return Z + (first + (second + third / freedom) / freedom) / freedom
    low, high = 0.0, math.pi / 2
    for _ in range(55):
        angle = (low + high) / 2
        low, high = (angle, high) if _central_mass(angle, freedom) < 0.95 else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _central_mass(angle: float, freedom: int) -> float:
    """P(|T| < sqrt(freedom) tan(angle)), a finite series for whole degrees of freedom."""
    odd, cosine = freedom % 2, math.cos(angle)
    total, term = 0.0, cosine if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        total += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total

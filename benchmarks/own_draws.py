"""One draw a round. Each has the mean 5."""

import rollbook


@rollbook.experiment(compile=True)
def gamma(stream: rollbook.Stream) -> float:
    return stream.gamma(2.5, 2.0)


@rollbook.experiment(compile=True)
def poisson(stream: rollbook.Stream) -> int:
    return stream.poisson(5.0)


@rollbook.experiment(compile=True)
def binomial(stream: rollbook.Stream) -> int:
    return stream.binomial(20, 0.25)

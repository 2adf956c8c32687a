import math

import subsetopt


class RiskInflation(subsetopt.Criterion):
    """Risk inflation criterion = −2 log L + 2·log(p) for each selected column."""

    name = "ric"

    def value(self, loss, parameters, context):
        return context.deviance(loss) + 2 * math.log(context.candidates) * context.size(parameters)


@subsetopt.hookimpl
def subsetopt_plugins():
    return [RiskInflation]

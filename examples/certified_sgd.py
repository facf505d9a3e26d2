"""Run stochastic gradient descent on mini-batches until its excess risk is certified below 0.001."""

import numpy as np

import regretta

RIDGE = 0.1
RADIUS = 2.0
BATCH = 32
LEVEL = 0.001

random = np.random.default_rng(0)
# The features have norm at most 1, so no gradient of the regularised log-loss can exceed this bound.
sgd = regretta.SGD(regretta.Ball(4, RADIUS), strong_convexity=RIDGE, gradient_bound=1 + RIDGE * RADIUS)

while (risk := sgd.excess_risk()).value is None or risk.value > LEVEL:
    features = random.uniform(-0.5, 0.5, (BATCH, 4))
    labels = random.logistic(size=BATCH) < features @ [6, -3, 0, 0]
    weights = sgd.ask()
    errors = 1 / (1 + np.exp(-features @ weights)) - labels
    sgd.tell(errors[:, None] * features + RIDGE * weights)

print(f"stopped after {sgd.samples} samples with the weights {sgd.solution.round(3)}")
print("the excess risk is", risk)

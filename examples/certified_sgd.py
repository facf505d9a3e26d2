"""Run stochastic gradient descent until its excess risk is certified below 0.01."""

import numpy as np

import regretta

RIDGE, RADIUS, LEVEL = 0.1, 2.0, 0.01
random = np.random.default_rng(0)
# The features have norm at most 1, so no gradient of the regularised log-loss can exceed this bound.
learner = regretta.OGD(regretta.Ball(4, RADIUS), strong_convexity=RIDGE, gradient_bound=1 + RIDGE * RADIUS)

while (risk := learner.excess_risk()).value is None or risk.value > LEVEL:
    for _ in range(500):
        features = random.uniform(-0.5, 0.5, 4)
        label = random.logistic() < 6 * features[0] - 3 * features[1]
        weights = learner.ask()
        learner.tell((1 / (1 + np.exp(-weights @ features)) - label) * features + RIDGE * weights)

print(f"stopped after {learner.rounds} samples with the weights {learner.average.round(3)}")
print("the excess risk is", risk)

"""Track a moving target under a loss of your own, and read the certificate as the run goes."""

import numpy as np

import regretta

random = np.random.default_rng(0)
learner = regretta.OGD(regretta.Ball(3), strong_convexity=0.5, noise=0.2)

for played in range(1, 10_001):
    x = learner.ask()
    target = np.array([0.5, -0.2, 0.1]) + 0.3 * np.sin(played)
    # The loss is sum(log cosh(x - target)) + |x|^2 / 4, and its gradient is measured with noise.
    learner.tell(np.tanh(x - target) + 0.5 * x + random.normal(0, 0.2, 3))
    if played in (10, 100, 1000):
        print(f"after {played} rounds the regret is at most {learner.certificate().value:.1f}")

print("after all of them it is", learner.certificate())

"""Score patients for a treatment with a regularised logistic model, under a budget and a fairness limit.

The chance of treatment is the logistic function of the score. Both limits are long-run averages, and must be
convex in the weights: the budget bounds softplus(score), which is above that chance, and fairness bounds the
gap between the two groups' mean scores.
"""

import numpy as np

import regretta

PATIENTS, RIDGE, BUDGET, GAP = 20_000, 0.01, 0.4, 0.1
random = np.random.default_rng(0)
learner = regretta.PrimalDual(regretta.Ball(3, 3.0), 3, horizon=PATIENTS, step=0.01, strong_convexity=RIDGE)
treated, scores = 0.0, np.zeros(2)

for _ in range(PATIENTS):
    group = random.integers(2)
    features = np.array([1.0, random.normal(group - 0.5), random.normal()])
    benefits = random.logistic() < features[1] + features[2]

    weights = learner.ask()
    score = weights @ features
    chance = 1 / (1 + np.exp(-score))
    # Each group is half of the patients, so this averages to the gap between their mean scores.
    gap = 2 * (2 * group - 1) * features
    learner.tell(
        (chance - benefits) * features + RIDGE * weights,
        constraint_values=[np.logaddexp(0, score) - BUDGET, gap @ weights - GAP, -gap @ weights - GAP],
        constraint_gradients=[chance * features, gap, -gap],
    )
    treated += chance / PATIENTS
    scores[group] += 2 * score / PATIENTS

print(f"treated {treated:.1%} of patients, with a budget of {BUDGET:.0%}")
print(f"the groups' mean scores differ by {abs(scores[1] - scores[0]):.3f}, with a limit of {GAP}")
print("the limits stand at", learner.limits())
print("the regret is", learner.certificate())

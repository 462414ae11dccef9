# The published study: 54 trainings, each timed on the two circuits that it did not see.
name: study
agent: {kind: q_learning}
sweep:
  track: [simple, nurburgring]
  perception.points: [1, 2, 3]
  actions: [simple, medium, hard]
  seed: [0, 1, 2]

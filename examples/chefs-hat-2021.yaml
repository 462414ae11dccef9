# The 2021 experiment: a DQN with a softmax output, a PPO and two random players learn at one table.
name: chefs-hat-2021
task: chefs_hat
agent: {kind: dqn, preset: thesis}
evaluate: {opponents: [random]}
sweep:
  games: [10, 30, 50, 100]

# DQN and PPO at the card game, each measured over 5,000 matches. Needs the `deep` extra.
name: chefs-hat
task: chefs_hat
sweep:
  agent.kind: [dqn, ppo]

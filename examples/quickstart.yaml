# Train a Q-table on one circuit, and time it beside the PID on all three.
name: quickstart
track: simple
evaluate: {tracks: [simple, nurburgring, montreal]}
sweep:
  agent.kind: [q_learning, pid]

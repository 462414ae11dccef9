# DQN from 32x24 frames alone. Needs the `deep` extra.
name: pixels
track: nurburgring
perception: {kind: pixels}

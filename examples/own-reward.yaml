# A reward written in Python. On a server, name it `smooth`.
name: own-reward
reward: {python: ../rewards/smooth.py}

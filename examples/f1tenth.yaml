# A 1/10-scale car learns from its laser and speed, and laps three circuits that it has not seen.
name: f1tenth
car: f1tenth
evaluate: {starts: 10}

# A car with a grip limit learns to race, and is timed on circuits that it never saw.
name: racer
car: racer
track: nurburgring

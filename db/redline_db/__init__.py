"""The store: experiments, runs, results and tracks, on SQLite or Postgres."""

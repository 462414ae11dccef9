"""Results summed up for people: tables, the report and the film."""

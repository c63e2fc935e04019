"""What every other part builds on: samples, reading, records and the cache."""

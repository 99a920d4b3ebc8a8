"""For each library, its `ADAPTER` tables and the calls that only it has."""

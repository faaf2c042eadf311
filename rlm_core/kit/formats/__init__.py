"""What a text is (a table, a log, code), told without a model, and the records in it."""

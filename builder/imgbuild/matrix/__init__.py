"""The matrix: its schema, how it is read, and the rules that judge a stack."""

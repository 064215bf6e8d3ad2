"""One model for each JSON document, shared by its writer and its readers. Field names are a public format."""

"""An OCI registry's own API, for what the engine cannot do."""

"""Everything that talks to Docker. Other packages are given an `Engine`, and get none of the Docker SDK's types."""

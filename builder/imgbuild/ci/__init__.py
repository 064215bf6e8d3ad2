"""One CI run over the whole matrix. Its jobs share a folder, which holds the plan, the lock and their reports."""

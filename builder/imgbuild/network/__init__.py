"""How this machine reaches other hosts: its settings, one HTTP session and one retry policy."""

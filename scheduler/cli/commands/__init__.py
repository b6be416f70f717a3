"""The options of each command. A command imports its machinery only when it runs."""

"""What the commands that ask a running scheduler fetch and print."""

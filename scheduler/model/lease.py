"""What the replicas that write the Lease and the commands that read it agree on."""

NAME = "fairlead"
# The annotation with the holder's own loopback address, for commands to forward a port to.
ADDRESS = "fairlead/address"
# The schedulerNames that its holder answers to, with commas between them.
SCHEDULER_NAMES = "fairlead/scheduler-names"

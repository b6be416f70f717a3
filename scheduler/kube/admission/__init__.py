"""`fairlead webhook`: stamps identities, opts pods in and checks the ConfigMaps."""

"""The routes under /ws/v1. Those under /ws/v1/fairlead are ours, and the rest YuniKorn's."""

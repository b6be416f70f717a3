from tests.cluster.conftest import world

__all__ = ["world"]

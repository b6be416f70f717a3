"""The base of every type that Kubernetes' JSON is decoded into."""

from msgspec import Struct


class Json(Struct, frozen=True, gc=False, rename="camel"):
    pass

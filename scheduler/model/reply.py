"""The base of every model that the REST API sends."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Reply(BaseModel):
    """A field that has its default value is left out of the JSON, as in YuniKorn."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True)

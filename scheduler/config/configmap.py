"""One ConfigMap's keys as text, with gzipped ones unpacked."""

import base64
import gzip
import io
import zlib
from collections.abc import Mapping

from scheduler.config.document import MAX_TEXT_LENGTH
from scheduler.config.problems import Problem
from scheduler.config.settings import QUEUE_FILE_SUFFIX

GZIP_SUFFIX = ".gz"

HOW_TO_PACK = "Pack UTF-8 text with `gzip -c FILE | base64`."


def read_keys(
    data: Mapping[str, str], binary_data: Mapping[str, str]
) -> tuple[dict[str, str], tuple[Problem, ...]]:
    """`NAME.gz` in `binary_data` becomes `NAME`, and wins over `data`.

    A problem's path is the binary key. Other binary keys are ignored, unless they are YAML.
    """
    keys = dict(data)
    problems = []
    # One budget for the whole ConfigMap, or many keys could each unpack to the limit.
    room = MAX_TEXT_LENGTH
    for key, encoded in binary_data.items():
        if key.endswith(QUEUE_FILE_SUFFIX):
            # To pass over it would leave the cluster without its quotas.
            message = "is in binaryData, where kubectl puts a file that is not UTF-8 text"
            problems.append(Problem(None, key, message, "Save it as UTF-8, and put it in data."))
        if not key.lower().endswith(GZIP_SUFFIX):
            continue
        try:
            packed = base64.b64decode("".join(encoded.split()), validate=True)
            if not packed:
                raise EOFError("it is empty")
            unpacked = gzip.GzipFile(fileobj=io.BytesIO(packed)).read(room + 1)
            room -= len(unpacked)
            if room < 0:
                message = f"the gzipped keys unpack to more than {MAX_TEXT_LENGTH:,} bytes"
                problems.append(Problem(None, key, message, "Make the files smaller."))
                break
            keys[key[: -len(GZIP_SUFFIX)]] = unpacked.decode()
        except (ValueError, OSError, EOFError, zlib.error) as error:
            problems.append(Problem(None, key, f"cannot be unpacked: {error}", HOW_TO_PACK))
    return keys, tuple(problems)

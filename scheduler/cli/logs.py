"""Log lines, as text or as JSON."""

import logging

from pythonjsonlogger.json import JsonFormatter

from scheduler.config.problems import printable


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        # Messages quote users' text, which must not forge lines or steer a terminal.
        return printable(super().formatMessage(record))


def set_up_logging(as_json: bool, level: int) -> None:
    handler = logging.StreamHandler()
    if as_json:
        fields = {"levelname": "level", "name": "logger"}
        handler.setFormatter(
            JsonFormatter(
                "%(levelname)s %(name)s %(message)s", rename_fields=fields, timestamp=True
            )
        )
    else:
        handler.setFormatter(_TextFormatter("%(asctime)s %(levelname)-7s %(message)s"))
    # Libraries stay at WARNING: kopf would log each event that it handles.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    set_level(level)


def set_level(level: int) -> None:
    logging.getLogger("scheduler").setLevel(level)

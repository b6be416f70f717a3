"""The history of usage on its way between the engine and the state's ConfigMap."""

import asyncio
import secrets

import msgspec

from scheduler.config.configmap import GZIP_SUFFIX, read_keys
from scheduler.engine.engine import Engine
from scheduler.engine.metering import HistoryFound
from scheduler.engine.thread import EngineThread
from scheduler.kube.state import HISTORY_KEY, pack
from scheduler.queues.history import Meter, Meters, heaviest

MAX_ENTRIES = 5000
# In base64, as all sizes here.
MAX_LENGTH = 256 * 1024


class _Saved(msgspec.Struct, frozen=True):
    writer: str
    # Queue, user and meter.
    meters: list[tuple[str, str, Meter]]


class SavedHistory:
    def __init__(self, engine: EngineThread) -> None:
        self._engine = engine
        self._writer = secrets.token_hex(8)
        self._seen: str | None = None

    async def take_up(self, packed: str | None) -> None:
        """Raises ValueError with a message for users, once for each damaged history."""
        before, self._seen = self._seen, packed
        if packed is None or packed == before:
            return
        writer, meters = await asyncio.to_thread(unpack_history, packed)
        if writer != self._writer:
            self._engine.post([HistoryFound(meters)])

    async def packed(self, room: int) -> str | None:
        """None if there is nothing to save, or no room."""
        snapshot = await asyncio.wrap_future(self._engine.ask(_snapshot))
        if snapshot is None:
            return self._seen if len(self._seen or "") <= room else None
        return await asyncio.to_thread(pack_history, self._writer, *snapshot, room)


def _snapshot(engine: Engine) -> tuple[Meters, float] | None:
    """None while the engine has yet to take up what is saved."""
    metering = engine.metering
    return (dict(metering.read()), engine.timers.now) if metering.found is None else None


def pack_history(writer: str, meters: Meters, now: float, room: int) -> str | None:
    """The heaviest meters that fit. While nothing runs the result stays the same."""
    subjects = heaviest(meters, meters, MAX_ENTRIES, now)
    room = min(room, MAX_LENGTH)
    while subjects:
        entries = [(*subject, _up_to(now, meters[subject])) for subject in sorted(subjects)]
        packed = pack(_Saved(writer, entries))
        if len(packed) <= room:
            return packed
        del subjects[int(0.9 * len(subjects) * max(0, room) / len(packed)) :]
    return None


def unpack_history(packed: str) -> tuple[str, Meters]:
    keys, problems = read_keys({}, {HISTORY_KEY: packed})
    if problems:
        raise ValueError(problems[0].message)
    try:
        saved = msgspec.json.decode(keys[HISTORY_KEY.removesuffix(GZIP_SUFFIX)], type=_Saved)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from None
    if len(saved.meters) > MAX_ENTRIES:
        raise ValueError(f"it has more than {MAX_ENTRIES:,} entries")
    return saved.writer, {(path, user): meter for path, user, meter in saved.meters}


def _up_to(now: float, meter: Meter) -> Meter:
    return meter.turned(now, meter.rate, meter.half_life) if meter.rate else meter

"""Finds and checks the configuration in a bare queue file, in manifests or in chart values."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from scheduler.config.configmap import GZIP_SUFFIX, HOW_TO_PACK, read_keys
from scheduler.config.document import BlockText, Document, UnreadableYaml, read_documents
from scheduler.config.loader import Comparison, Loaded, load_document, load_queue_file
from scheduler.config.manifests import is_manifest, kind_of, objects_in, wrong_kind
from scheduler.config.paths import repeated_keys
from scheduler.config.problems import Location, Problem, closest, describe
from scheduler.config.settings import QUEUE_FILE_SUFFIX, SETTING_KEYS, Settings, read_settings
from scheduler.config.yunikorn import keys as yunikorn
from scheduler.config.yunikorn.chart_values import YUNIKORN_VALUES, compare_values
from scheduler.config.yunikorn.difference import Difference
from scheduler.config.yunikorn.namespaces import compare_namespace
from scheduler.config.yunikorn.queue_file import compare_queue_file

# Where two of these set the same key, the later one wins.
_SETTINGS_IN_VALUES = ("yunikornDefaults", "settings")
_CHECKED_VALUES = ("queues", "configuration", *_SETTINGS_IN_VALUES)
# Helm checks these against the chart's schema. Here they only tell values from a queue file.
_OTHER_VALUES = (
    "admissionPolicy",
    "affinity",
    "api",
    "commonLabels",
    "configMaps",
    "dryRun",
    "flowSchema",
    "grafanaDashboard",
    "image",
    "imagePullSecrets",
    "log",
    "metrics",
    "nodePool",
    "nodeSelector",
    "podAnnotations",
    "podLabels",
    "podSecurityContext",
    "priorityClassName",
    "prometheusRule",
    "replicas",
    "resources",
    "schedulerNames",
    "securityContext",
    "serviceMonitor",
    "tolerations",
    "topologySpreadConstraints",
    "viewers",
    "webhook",
    *YUNIKORN_VALUES,
)
_UPPER_CONFIGMAPS = ("fairlead-configs", "yunikorn-configs")
_CONFIGMAP_NAMES = (*_UPPER_CONFIGMAPS, "fairlead-defaults", "yunikorn-defaults")


@dataclass(slots=True)
class Review:
    """Lines are those of the text that was given."""

    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    # What was found and checked, in words.
    subjects: list[str] = field(default_factory=list)
    has_configmap: bool = False
    from_yunikorn: bool = False
    # Filled only with `from_yunikorn`.
    differences: list[Problem] = field(default_factory=list)
    namespaces: int = 0

    def note(self, difference: Difference | None, key: str, line: int) -> None:
        if difference and self.from_yunikorn:
            self.differences.append(difference.on_line(line, key))

    def comparison(self, settings: Settings) -> Comparison | None:
        return partial(compare_queue_file, settings) if self.from_yunikorn else None


@dataclass(frozen=True, slots=True)
class _Entry:
    """The text under one ConfigMap key."""

    text: str
    line: int


def review_text(text: str, from_yunikorn: bool = False) -> Review:
    """Never raises."""
    try:
        documents = read_documents(text)
    except UnreadableYaml as error:
        return Review(errors=[error.problem])
    review = Review(from_yunikorn=from_yunikorn)
    if any(map(is_manifest, documents)):
        for document in documents:
            _review_manifest(document, review)
        if review.namespaces:
            review.subjects.append(counted(review.namespaces, "namespace"))
        elif not review.has_configmap and not review.errors:
            message = "there is no queue file and no setting here"
            hint = "Put the queue file in a `kind: ConfigMap`, under the key queues.yaml."
            review.errors.append(Problem(None, "", message, hint))
    elif documents and all(map(_is_values, documents)):
        for document in documents:
            _review_values(document, review)
    elif len(documents) == 1:
        _add(load_document(documents[0], review.comparison(Settings())), review)
    else:
        _review_queue_text(text, Settings(), review)
    return review


def _has(document: Document, key: str) -> bool:
    return isinstance(document.value, dict) and key in document.value


def _is_values(document: Document) -> bool:
    # A list of queues at the top is a queue file that lacks its partition.
    if _has(document, "partitions") or isinstance(document.find(("queues",))[0], list):
        return False
    if any(_has(document, key) for key in _CHECKED_VALUES):
        return True
    # Any other key may belong to a broken queue file, which must not pass unchecked.
    keys = document.value if isinstance(document.value, dict) else {}
    others = [key for key in keys if not _meant_value(key)]
    return bool(others) and all(key in _OTHER_VALUES for key in others)


def _meant_value(key: str) -> str | None:
    return closest(key, _CHECKED_VALUES, cutoff=0.8)


def _review_manifest(document: Document, review: Review) -> None:
    review.errors += repeated_keys(document)
    for item in objects_in(document):
        if problem := wrong_kind(item):
            review.errors.append(problem)
        elif kind_of(item) == "ConfigMap":
            _review_configmap(item, review)
        elif kind_of(item) == "Namespace" and review.from_yunikorn:
            review.namespaces += 1
            review.differences += compare_namespace(item)


def _review_configmap(configmap: Document, review: Review) -> None:
    data = _entries(configmap, ("data",), review)
    packed = _entries(configmap, ("binaryData",), review)
    unpacked, problems = read_keys({}, _texts(packed))
    gzipped = {key: entry for key, entry in packed.items() if key.lower().endswith(GZIP_SUFFIX)}
    lines = {key[: -len(GZIP_SUFFIX)]: entry.line for key, entry in gzipped.items()}
    data |= {key: _Entry(text, lines[key]) for key, text in unpacked.items()}
    name, _ = configmap.find(("metadata", "name"))
    keys = [*data, *packed, *lines]
    if name not in _CONFIGMAP_NAMES and not any(_is_ours(key, data.get(key)) for key in keys):
        return
    review.has_configmap = True
    review.errors += _at_their_keys(problems, packed)
    settings = _review_keys(data, review, overrides=name in _UPPER_CONFIGMAPS)
    corrupt = {problem.path for problem in problems if problem.hint == HOW_TO_PACK}
    for key, entry in packed.items():
        difference = yunikorn.compare_binary_key(key, settings.queue_key)
        review.note(yunikorn.CORRUPT_GZIP if key in corrupt else difference, key, entry.line)


def _is_ours(key: str, entry: _Entry | None) -> bool:
    """Manifests hold other programs' ConfigMaps too, and `log.level` could be anybody's."""
    return (
        key == Settings().queue_key
        or (key in SETTING_KEYS and key != "log.level")
        or yunikorn.is_known(key)
        or (entry is not None and _looks_like_queue_file(entry.text))
    )


def _looks_like_queue_file(text: str) -> bool:
    return "partitions:" in text and "queues:" in text


def _review_values(document: Document, review: Review) -> None:
    review.errors += repeated_keys(document)
    review.errors += _mistyped_values(document)
    entries: dict[str, _Entry] = {}
    for key in _SETTINGS_IN_VALUES:
        entries |= _entries(document, (key,), review)
    settings = _review_keys(entries, review)
    for key in ("queues", "configuration"):
        queues, line = document.find((key,))
        if isinstance(queues, str):
            _review_embedded(key, _Entry(queues, line), settings, review)
        elif queues:
            _add(load_document(Document(queues, line), review.comparison(settings)), review)
    if review.from_yunikorn:
        review.differences += compare_values(document)


def _mistyped_values(document: Document) -> Iterator[Problem]:
    """What stands under such a key would go unchecked, and the file would be called valid."""
    assert isinstance(document.value, dict)
    for key in document.value:
        if key not in _CHECKED_VALUES and (match := _meant_value(key)):
            _, line = document.find((key,))
            yield Problem(line, key, "the chart has no such value", f"Did you mean {match!r}?")


def _entries(document: Document, at: Location, review: Review) -> dict[str, _Entry]:
    mapping, line = document.find(at)
    if not isinstance(mapping, dict | None):
        message = f"expected a mapping, found {describe(mapping)}"
        review.errors.append(Problem(line, str(at[-1]), message, "Write lines of `key: value`."))
        return {}
    entries = {}
    for key in mapping or ():
        value, line = document.find((*at, key))
        if isinstance(value, str | None):
            entries[key] = _Entry(value or "", line)
        else:
            message = f"expected text, found {describe(value)}"
            hint = "ConfigMap values are text. For a file, put | after the colon."
            review.errors.append(Problem(line, key, message, hint))
    return entries


def _texts(entries: Mapping[str, _Entry]) -> dict[str, str]:
    return {key: entry.text for key, entry in entries.items()}


def _at_their_keys(problems: Iterable[Problem], entries: Mapping[str, _Entry]) -> list[Problem]:
    return [replace(problem, line=entries[problem.path].line) for problem in problems]


def _review_keys(
    entries: Mapping[str, _Entry], review: Review, overrides: bool = False
) -> Settings:
    read = read_settings(_texts(entries))
    review.errors += _at_their_keys(read.errors, entries)
    if count := len(entries.keys() & SETTING_KEYS):
        review.subjects.append(counted(count, "setting"))
    settings, unused = read.settings or Settings(), set(read.unused)
    queue_key = settings.queue_key
    for key, entry in entries.items():
        difference = yunikorn.compare_key(key, entry.text)
        if key == queue_key:
            difference = yunikorn.compare_blank_queue_file(entry.text, overrides)
        review.note(difference, key, entry.line)
        if key == queue_key or _looks_like_queue_file(entry.text):
            _review_embedded(key, entry, settings, review)
        if difference and review.from_yunikorn:
            continue
        if key in unused:
            match = closest(key, (queue_key, *SETTING_KEYS), cutoff=0.85)
            hint = f"Did you mean {match!r}?" if match else "It has no effect."
            review.warnings.append(Problem(entry.line, key, "this key is not used", hint))
        elif key != queue_key and key.endswith(QUEUE_FILE_SUFFIX) and read.settings:
            hint = "Rename this key, unless another ConfigMap sets service.policyGroup to match."
            message = f"queues are read from {queue_key}"
            review.warnings.append(Problem(entry.line, key, message, hint))
    return settings


def _review_embedded(key: str, entry: _Entry, settings: Settings, review: Review) -> None:
    inner = Review(from_yunikorn=review.from_yunikorn)
    _review_queue_text(entry.text, settings, inner)
    review.differences += (_in_outer_file(problem, key, entry) for problem in inner.differences)
    review.errors += (_in_outer_file(problem, key, entry) for problem in inner.errors)
    review.warnings += (_in_outer_file(problem, key, entry) for problem in inner.warnings)
    review.subjects += inner.subjects


def _in_outer_file(problem: Problem, key: str, entry: _Entry) -> Problem:
    if problem.line and isinstance(entry.text, BlockText):
        return replace(problem, line=entry.text.offset + problem.line)
    # Quoted or packed text has no lines of its own in the file.
    place = f"{key} line {problem.line}" if problem.line else key
    return replace(problem, line=entry.line, path=" > ".join(filter(None, (place, problem.path))))


def _review_queue_text(text: str, settings: Settings, review: Review) -> None:
    _add(load_queue_file(text, review.comparison(settings)), review)
    if not text.strip():
        hint = "The built-in default applies: one queue per namespace, open to everybody."
        review.warnings.append(Problem(None, "", "the queue file is empty", hint))


def _add(loaded: Loaded, review: Review) -> None:
    review.errors += loaded.errors
    review.warnings += loaded.warnings
    review.differences += loaded.differences
    if loaded.file:
        queues = [loaded.file.partition.root]
        for queue in queues:
            queues += queue.queues
        review.subjects.append(counted(len(queues), "queue"))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"

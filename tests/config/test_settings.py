"""A ConfigMap's keys, and the settings among them."""

import base64
import gzip
import logging

import pytest

from scheduler.config.configmap import read_keys
from scheduler.config.settings import Settings, read_settings


def encode(raw):
    return base64.b64encode(raw).decode()


@pytest.mark.parametrize(
    ("key", "text", "name", "value"),
    [
        ("service.policyGroup", "prod", "queue_key", "prod.yaml"),
        ("log.level", "WARN", "log_level", logging.WARNING),
        ("log.level", "-1", "log_level", logging.DEBUG),
        ("log.level", "5", "log_level", logging.CRITICAL),
        ("service.enableConfigHotRefresh", "F", "hot_refresh", False),
        ("service.disableGangScheduling", "True", "disable_gang_scheduling", True),
        ("admissionController.filtering.generateUniqueAppId", "1", "unique_app_ids", True),
        ("service.appIdLabels", "run_id, a.io/job,", "app_id_labels", ("run_id", "a.io/job")),
    ],
)
def test_setting(key, text, name, value):
    assert getattr(read_settings({key: text}).settings, name) == value


def test_other_keys_are_unused():
    read = read_settings({"kubernetes.qps": "5", "queues.yaml": "", "hot_refresh": "false"})
    assert (read.settings, read.unused) == (Settings(), ("hot_refresh", "kubernetes.qps"))
    assert (Settings().queue_key, Settings().log_level) == ("queues.yaml", None)


def test_every_bad_setting_is_reported():
    bad = {
        "service.policyGroup": "",
        "log.level": "loud",
        "service.enableConfigHotRefresh": "yes",
        "service.appIdLabels": "a b",
    }
    read = read_settings(bad)
    assert (read.settings, [error.path for error in read.errors]) == (None, list(bad))


def test_a_gzipped_key_wins():
    packed = {"queues.yaml.GZ": encode(gzip.compress(b"packed")), "logo.png": "AAAA"}
    assert read_keys({"queues.yaml": "plain", "a": "b"}, packed) == (
        {"queues.yaml": "packed", "a": "b"},
        (),
    )


@pytest.mark.parametrize(
    "encoded",
    [
        pytest.param("", id="empty"),
        pytest.param("é!", id="not base64"),
        pytest.param(encode(b"partitions: []"), id="not gzip"),
        pytest.param(encode(gzip.compress(b"partitions: []")[:-4]), id="cut short"),
        pytest.param(encode(gzip.compress(b"x")[:10] + b"\xff" * 20), id="garbled"),
        pytest.param(encode(gzip.compress(b"\xff")), id="not text"),
        pytest.param(encode(gzip.compress(bytes(2**20)) * 17), id="too large"),
    ],
)
def test_a_bad_gzipped_key_is_an_error(encoded):
    keys, problems = read_keys({}, {"queues.yaml.gz": encoded})
    assert (keys, [problem.path for problem in problems]) == ({}, ["queues.yaml.gz"])

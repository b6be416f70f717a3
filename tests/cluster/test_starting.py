"""The commonest mistakes of a first start."""

import socket

import pytest

from tests.cluster.replica import write_kubeconfig


def last_words(replica):
    assert replica.exit_status() == 1
    (line,) = replica.logged()
    return line


def test_a_missing_kubeconfig(world, tmp_path):
    path = tmp_path / "absent"
    assert f"Cannot read credentials from {path}" in last_words(world.launch(kubeconfig=path))


def test_a_malformed_kubeconfig(world, tmp_path):
    path = tmp_path / "config"
    path.write_text("clusters: [\n")
    assert f"Cannot read credentials from {path}" in last_words(world.launch(kubeconfig=path))


def test_an_unreachable_server(world, tmp_path):
    with socket.socket() as closed:
        # Bound but not listening, so that the port is ours and refuses connections.
        closed.bind(("127.0.0.1", 0))
        url = f"https://127.0.0.1:{closed.getsockname()[1]}"
        replica = world.launch(kubeconfig=write_kubeconfig(tmp_path / "config", url, "token"))
        assert f"Cannot use {url}" in last_words(replica)


def test_a_server_whose_certificate_is_not_trusted(world, tmp_path):
    path = write_kubeconfig(tmp_path / "config", world.plane.url, world.plane.token)
    assert "certificate verify failed" in last_words(world.launch(kubeconfig=path))


def test_a_bad_token(world):
    replica = world.launch(kubeconfig=world.plane.kubeconfig_for("wrong"))
    assert f"Cannot use {world.plane.url}: Unauthorized" in last_words(replica)


def test_a_port_in_use(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        assert f"Cannot listen on {address}" in last_words(world.launch(f"--listen={address}"))


def test_a_missing_namespace(world):
    assert "Namespace absent does not exist" in last_words(world.launch(namespace="absent"))


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--configmap=base,team", "'base,team' is a list"),
        ("--configmap=batch/queues", "'batch/queues' is not"),
        ("--scheduler-name=fairlead,yunikorn", "'fairlead,yunikorn' is a list"),
        ("--scheduler-name=", "'' is not"),
    ],
)
def test_a_name_that_nothing_can_have(world, monkeypatch, flag, words):
    monkeypatch.setenv("COLUMNS", "200")
    replica = world.launch(flag)
    assert replica.exit_status() == 2
    assert replica.logged(words)

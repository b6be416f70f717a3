import pytest

from tests.demo.process import KeptDemo


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    with KeptDemo(tmp_path_factory.mktemp("kept")) as demo:
        yield demo

import duck
import pytest
import redis
from servers import nigh_server


@pytest.fixture
def port():
    with nigh_server() as port:
        yield port


@pytest.fixture
def client(port):
    with redis.Redis(port=port) as client:
        yield client


@pytest.fixture
def db():
    with duck.connect() as connection:
        yield connection

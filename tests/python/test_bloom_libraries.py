"""Libraries that keep their own Bloom filters in bitmaps run unchanged, as they do on Redis."""

import asyncio

import pottery
import pytest
import redis
import scrapy
import scrapy_redis_bloomfilter
import walrus
from cashews import Cache
from scrapy.settings import Settings
from servers import free_port, nigh_server, program, running

ADDED = [f"https://example.com/added/{number}" for number in range(300)]
OTHERS = [f"https://example.com/other/{number}" for number in range(300)]


def with_pottery(port, adds):
    with redis.Redis(port=port) as client:
        seen = pottery.BloomFilter(num_elements=300, false_positives=0.01, redis=client, key="f")
        if adds:
            seen.add(ADDED[0])
            seen.update(ADDED[1:])
        assert ADDED[0] in seen
        assert 270 <= len(seen) <= 330
        return list(seen.contains_many(*ADDED, *OTHERS))


def with_walrus(port, adds):
    with walrus.Database(port=port) as database:
        seen = database.bloom_filter("f")
        for url in ADDED if adds else []:
            seen.add(url)
        return [url in seen for url in ADDED + OTHERS]


def with_cashews(port, adds):
    async def run():
        cache = Cache()
        cache.setup(f"redis://127.0.0.1:{port}", suppress=False)

        @cache.bloom(capacity=300, false_positives=1, name="{url}", check_false_positive=False)
        async def is_known(url):
            return True

        for url in ADDED if adds else []:
            await is_known.set(url)
        answers = [await is_known(url) for url in ADDED + OTHERS]
        await cache.close()
        return answers

    return asyncio.run(run())


def with_scrapy(port, adds):
    """Its default filter has 128 MiB."""
    spider = scrapy.Spider("example")
    spider.settings = Settings({"REDIS_URL": f"redis://127.0.0.1:{port}"})
    seen = scrapy_redis_bloomfilter.RFPDupeFilter.from_spider(spider)
    for url in ADDED if adds else []:
        assert not seen.request_seen(scrapy.Request(url))
    fingerprints = [seen.request_fingerprint(scrapy.Request(url)) for url in ADDED + OTHERS]
    return [bool(seen.bf.exists(fingerprint)) for fingerprint in fingerprints]


def bitmaps(port):
    with redis.Redis(port=port) as client:
        return {key: client.get(key) for key in client.scan_iter()}


@pytest.mark.parametrize("use", [with_pottery, with_walrus, with_cashews, with_scrapy])
def test_a_library_gets_the_answers_and_bytes_of_redis_and_survives_a_kill(use, tmp_path):
    port = free_port()
    with running([program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]):
        expected, stored = use(port, adds=True), bitmaps(port)
    assert all(expected[: len(ADDED)])
    assert sum(expected[len(ADDED) :]) < 15
    assert len(stored) == 1

    for adds in [True, False]:
        with nigh_server(cwd=tmp_path) as port:
            assert use(port, adds) == expected
            is_same = bitmaps(port) == stored
            assert is_same

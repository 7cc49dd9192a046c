// Each family through node-redis. tests/python/test_tools.py starts the server and runs this.

import assert from "node:assert/strict";
import { createRequire } from "node:module";
import { test } from "node:test";

const { createClient } = createRequire(process.env.NIGH_NODE_PACKAGE)("redis");

const families = {
  async hyperloglog(client) {
    await client.pfAdd("a", ["x", "y"]);
    await client.pfAdd("b", ["y", "z"]);
    await client.pfMerge("c", ["a", "b"]);
    assert.equal(await client.pfCount("c"), 3);
  },
  async bloom({ bf }) {
    await bf.reserve("k", 0.001, 100, { EXPANSION: 4 });
    assert.deepEqual(await bf.mAdd("k", ["a", "b", "a"]), [true, true, false]);
    assert.deepEqual(await bf.mExists("k", ["a", "z"]), [true, false]);
    assert.equal((await bf.info("k"))["Number of items inserted"], 2);
  },
  async cuckoo({ cf }) {
    await cf.reserve("k", 100, { BUCKETSIZE: 4 });
    assert.deepEqual(await cf.insert("k", ["a", "a"]), [true, true]);
    assert.equal(await cf.del("k", "a"), true);
    assert.equal(await cf.count("k", "a"), 1);
    assert.equal((await cf.info("k"))["Number of items inserted"], 1);
  },
  async countMin({ cms }) {
    await cms.initByProb("k", 0.001, 0.01);
    assert.deepEqual(await cms.incrBy("k", { item: "a", incrementBy: 5 }), [5]);
    assert.deepEqual(await cms.query("k", ["a", "z"]), [5, 0]);
    assert.equal((await cms.info("k")).count, 5);
  },
  async topK({ topK }) {
    await topK.reserve("k", 1, { width: 50, depth: 4, decay: 0.9 });
    await topK.add("k", ["a", "a", "b"]);
    assert.deepEqual(await topK.listWithCount("k"), [{ item: "a", count: 2 }]);
    assert.deepEqual(await topK.query("k", ["a", "b"]), [true, false]);
    assert.equal((await topK.info("k")).k, 1);
  },
  async tDigest({ tDigest }) {
    await tDigest.create("k");
    await tDigest.add("k", [1, 2.5, 3]);
    assert.deepEqual(await tDigest.quantile("k", [0.5]), [2.5]);
    assert.equal(await tDigest.max("k"), 3);
    assert.equal((await tDigest.info("k")).Observations, 3);
  },
};

for (const RESP of [2, 3]) {
  for (const layout of ["redis", "native"]) {
    for (const [family, check] of Object.entries(families)) {
      test(`${family}, ${layout} layout, RESP${RESP}`, async (context) => {
        const socket = { host: "127.0.0.1", port: Number(process.env.NIGH_PORT) };
        const client = await createClient({ socket, RESP }).connect();
        context.after(() => client.destroy());
        await client.flushAll();
        await client.configSet("default-layout", layout);
        await check(client);
      });
    }
  }
}

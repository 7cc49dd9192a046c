"""A real Valkey Cluster of three primaries and three replicas."""

from functools import partial

import kinds
from engines import cluster, cluster_client, is_settled
from servers import wait_until

# A key with one of these hash tags is on the first, second or third primary.
TAGS = ["{b}", "{c}", "{a}"]


def slot_of(node, tag):
    return node.call("CLUSTER", "KEYSLOT", tag)


def move_key_by_key(slot, source, target, primaries):
    """The classic way, as `valkey-cli --cluster reshard` does it."""
    target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source.id())
    source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target.id())
    keys = source.call("CLUSTER", "GETKEYSINSLOT", slot, 1000)
    source.call("MIGRATE", "127.0.0.1", target.port, "", 0, 60_000, "KEYS", *keys)
    for node in [target, *(node for node in primaries if node is not target)]:
        node.call("CLUSTER", "SETSLOT", slot, "NODE", target.id(), "TIMEOUT", 60_000)


def move_atomically(slot, source, target):
    source.call("CLUSTER", "MIGRATESLOTS", "SLOTSRANGE", slot, slot, "NODE", target.id())

    def has_moved():
        job = source.say("CLUSTER GETSLOTMIGRATIONS")[0]
        state = job[job.index(b"state") + 1]
        assert state not in (b"failed", b"cancelled"), job
        return state == b"success"

    wait_until(has_moved, "the slot has moved")


def read(node, questions):
    """Asks through a new client, which has no memory of the cluster's earlier shape."""
    with cluster_client(node) as call:
        return [questions(call, prefix) for prefix in ["", *TAGS]]


def test_confirmed_writes_survive_a_failover_and_slot_moves():
    with cluster() as nodes:
        (doomed, second, third), heir = nodes[:3], nodes[3]
        with cluster_client(second) as call:
            for prefix in ["", *TAGS]:
                kinds.create(call, prefix)
                kinds.add(call, 1, prefix)
            for tag in TAGS:
                call("CMS.MERGE", f"{tag}cms-native", 2, f"{tag}cms-native", f"{tag}cms-native")
                call("DISTINCT.MERGE", f"{tag}distinct", f"{tag}missing")
            # WAIT covers the writes of its own connection, and this client has one to each node.
            assert [call("WAIT", 1, 60_000, node=node) for node in nodes[:3]] == [1, 1, 1]
        assert all(node.say("DBSIZE") > len(kinds.KINDS) for node in nodes[:3])
        answers, states = read(second, kinds.answers), read(second, kinds.states)

        doomed.process.kill()
        heir.say("CONFIG SET cluster-replica-no-failover no")
        living = nodes[1:]
        wait_until(lambda: heir.info("replication")["role"] == "master", "the replica is promoted")
        wait_until(partial(is_settled, living), "the nodes agree")
        assert (read(second, kinds.answers), read(second, kinds.states)) == (answers, states)

        move_key_by_key(slot_of(heir, TAGS[0]), heir, second, [heir, second, third])
        wait_until(partial(is_settled, living), "the nodes agree")
        move_atomically(slot_of(heir, TAGS[1]), second, third)
        wait_until(partial(is_settled, living), "the nodes agree")
        assert (read(second, kinds.answers), read(second, kinds.states)) == (answers, states)

        for tag, owner, replica in [(TAGS[0], second, nodes[4]), (TAGS[1], third, nodes[5])]:
            kinds.add(owner.call, 2, tag)
            owner.wait_for(replica)
            replica.say("READONLY")
            assert kinds.states(replica.call, tag) == kinds.states(owner.call, tag)

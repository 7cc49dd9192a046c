//! What each fuzz target does with its input. Checksums are made valid, and whatever the server
//! accepts is put to use, saved and loaded again.

use nigh::{Groups, ValueType};
use nigh_commands::dump::{file, seal};
use nigh_server::testing::{
    EVERY_KIND, FakeDisk, TestServer, USES, every_use, records, with_payloads,
};

const LOG: &str = "log-00000002";
const SNAPSHOT: &str = "snapshot-00000002";
const SET_RECORD: u8 = 2;

/// The parser, and any commands, on keys of every kind.
pub fn requests(input: &[u8]) {
    with_server(|server| {
        server.say(EVERY_KIND);
        server.feed(input);
    });
}

/// A DUMP payload without its footer.
pub fn restore(body: &[u8]) {
    with_server(|server| {
        if server.call(&[b"RESTORE", b"x", b"0", &seal(body.to_vec())]) == b"+OK\r\n" {
            use_key(server);
        }
    });
}

/// An RDB file without its checksum, for which 0 stands. Both readings must find the same keys.
pub fn rdb(input: &[u8]) {
    let bytes = [input, &[0; 8]].concat();
    let read = || -> nigh::Result<_> {
        let (mut file, mut payloads) = (file::File::open(&bytes[..])?, Vec::new());
        while let Some((_, payload)) = file.next_key(|_| true)? {
            payloads.extend(payload);
        }
        Ok(payloads)
    };
    let checked = file::check(&bytes[..]);
    let Ok(payloads) = nigh::with_memory_budget(TestServer::MEMORY, read) else { return };
    let contents = checked.expect("a file that can be read passes the check");
    assert_eq!(contents.keys.values().sum::<u64>(), payloads.len() as u64);
    with_server(|server| {
        for payload in payloads {
            if server.call(&[b"RESTORE", b"x", b"0", &payload, b"REPLACE"]) == b"+OK\r\n" {
                server.say("SKETCH.INFO x; DUMP x");
            }
        }
    });
}

/// A byte that picks the family, then chunks, each after its cursor (u64) and length (u16).
pub fn loadchunk(input: &[u8]) {
    let Some((family, mut rest)) = input.split_first() else { return };
    let command = ["BF.LOADCHUNK", "CF.LOADCHUNK", "SKETCH.LOADCHUNK"][usize::from(family % 3)];
    with_server(|server| {
        while let Some((cursor, [low, high, after @ ..])) = rest.split_first_chunk() {
            let len = after.len().min(u16::from_le_bytes([*low, *high]).into());
            let cursor = i64::from_le_bytes(*cursor).to_string();
            server.call(&[command.as_bytes(), b"x", cursor.as_bytes(), &after[..len]]);
            rest = &after[len..];
        }
        use_key(server);
    });
}

/// A string that is taken for a HyperLogLog.
pub fn hyperloglog(string: &[u8]) {
    with_server(|server| {
        server.call(&[b"SET", b"x", string]);
        server
            .say("PFCOUNT x; PFADD y a; PFCOUNT x y; PFMERGE y x; SKETCH.INFO x; SKETCH.EXPORT x");
        server.say("PFADD x a b c d e f g h i j; PFCOUNT x; DISTINCT.INTERCARD x y; PFMERGE x y");
    });
}

/// A byte that picks the type of the values, then an image from Apache DataSketches.
pub fn datasketches(input: &[u8]) {
    let Some((pick, image)) = input.split_first() else { return };
    let values = ValueType::ALL[usize::from(*pick) % ValueType::ALL.len()].name();
    let options = ["FORMAT", "DATASKETCHES", "ITEMS", "TEXT", "VALUES", values, "MERGE"];
    let import = [&[b"SKETCH.IMPORT", &b"x"[..], image][..], &options.map(str::as_bytes)].concat();
    with_server(|server| {
        if server.call(&import) == b"+OK\r\n" {
            use_key(server);
            server.call(&import);
            server.say("SKETCH.EXPORT x FORMAT DATASKETCHES");
        }
    });
}

/// A file of groups without its checksum.
pub fn groups(input: &[u8]) {
    let file = [input, &nigh::hash(input, 0).to_le_bytes()].concat();
    let read = nigh::with_memory_budget(TestServer::MEMORY, || Groups::from_bytes(&file));
    let Ok(groups) = read else { return };
    let saved = groups.to_bytes();
    let mut copy = Groups::from_bytes(&saved).expect("what was accepted once loads again");
    assert!(copy.to_bytes() == saved, "the copy differs");
    let merged = copy.merge(&groups);
    assert!(merged.is_ok() || copy.to_bytes() == saved, "a refused merge changed the groups");
    Groups::from_bytes(&copy.to_bytes()).expect("the merged groups load");
}

/// The payload of a log's record, and also raw bytes after a log's last record.
pub fn log(input: &[u8]) {
    open_changed(LOG, |log| with_payloads(log, &[input]));
    open_changed(LOG, |log| [log, input].concat());
}

/// The payload of one more record in a snapshot, and also raw bytes in place of its records.
pub fn snapshot(input: &[u8]) {
    open_changed(SNAPSHOT, |snapshot| with_payloads(snapshot, &[input, &[]]));
    open_changed(SNAPSHOT, |snapshot| [&with_payloads(snapshot, &[[0; 0]; 0]), input].concat());
}

fn use_key(server: &mut TestServer) {
    let mut uses = Vec::from_iter(USES.iter().map(|(_, uses)| uses.replace('@', "x")));
    uses.sort();
    uses.dedup();
    server.say(&uses.join("; "));
    server.say("SKETCH.INFO x; SKETCH.EXPORT x; DUMP x; MEMORY USAGE x; COPY x y");
}

/// A replay ignores `maxmemory`, so this stands in for the end of the machine's memory.
fn open(disk: &FakeDisk) -> Result<TestServer, nigh_server::Error> {
    nigh::with_memory_budget(16 * TestServer::MEMORY, || TestServer::open(disk))
}

/// After `work`, replaying the log must give the same keys, and their snapshot must load.
fn with_server(work: impl FnOnce(&mut TestServer)) {
    let disk = FakeDisk::default();
    let mut server = TestServer::open(&disk).expect("an empty folder opens");
    work(&mut server);
    let crashed = FakeDisk::holding(disk.files());
    let replayed = TestServer::open(&crashed).expect("the log replays");
    assert!(saved_keys(&server, &disk) == saved_keys(&replayed, &crashed), "the replay differs");
    TestServer::open(&disk).expect("the snapshot loads");
}

/// The records of keys that never expire.
fn saved_keys(server: &TestServer, disk: &FakeDisk) -> Vec<Vec<u8>> {
    server.save().expect("the disk is well");
    let files = disk.files();
    let payloads = records(&files[SNAPSHOT]).into_iter().map(|(_, payload)| payload.to_vec());
    let mut keys: Vec<_> = payloads.filter(|payload| payload.get(2..10) == Some(&[0; 8])).collect();
    // A set's members come in any order, which its payload's checksum would show too.
    for set in keys.iter_mut().filter(|payload| payload[0] == SET_RECORD) {
        set.truncate(set.len() - 8);
        set.sort();
    }
    keys.sort();
    keys
}

fn open_changed(name: &str, change: impl FnOnce(&[u8]) -> Vec<u8>) {
    let disk = FakeDisk::default();
    TestServer::open(&disk).expect("an empty folder opens").save().expect("the disk is well");
    let mut files = disk.files();
    files.insert(name.into(), change(&files[name]));
    let disk = FakeDisk::holding(files);
    if let Ok(mut server) = open(&disk) {
        server.say(&every_use());
        server.save().expect("the disk is well");
        TestServer::open(&disk).expect("what was accepted once loads again");
    }
}

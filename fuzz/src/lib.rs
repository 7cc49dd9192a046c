//! What each fuzz target does with its input. Checksums are made valid, and whatever the server
//! accepts is put to use, saved and loaded again.

use nigh_commands::dump::seal;
use nigh_server::rig::{EVERY_KIND, FakeDisk, Rig, USES, every_use, records, with_payloads};

const LOG: &str = "log-00000002";
const SNAPSHOT: &str = "snapshot-00000002";
const SET_RECORD: u8 = 2;

/// The parser, and any commands, on keys of every kind.
pub fn requests(input: &[u8]) {
    with_server(|rig| {
        rig.say(EVERY_KIND);
        rig.feed(input);
    });
}

/// A DUMP payload without its footer.
pub fn restore(body: &[u8]) {
    with_server(|rig| {
        if rig.call(&[b"RESTORE", b"x", b"0", &seal(body.to_vec())]) == b"+OK\r\n" {
            use_key(rig);
        }
    });
}

/// A byte that picks the family, then chunks, each after its cursor (u64) and length (u16).
pub fn loadchunk(input: &[u8]) {
    let Some((family, mut rest)) = input.split_first() else { return };
    let command = ["BF.LOADCHUNK", "CF.LOADCHUNK", "SKETCH.LOADCHUNK"][usize::from(family % 3)];
    with_server(|rig| {
        while let Some((cursor, [low, high, after @ ..])) = rest.split_first_chunk() {
            let len = after.len().min(u16::from_le_bytes([*low, *high]).into());
            let cursor = i64::from_le_bytes(*cursor).to_string();
            rig.call(&[command.as_bytes(), b"x", cursor.as_bytes(), &after[..len]]);
            rest = &after[len..];
        }
        use_key(rig);
    });
}

/// A string that is taken for a HyperLogLog.
pub fn hyperloglog(string: &[u8]) {
    with_server(|rig| {
        rig.call(&[b"SET", b"x", string]);
        rig.say("PFCOUNT x; PFADD y a; PFCOUNT x y; PFMERGE y x; SKETCH.INFO x; SKETCH.EXPORT x");
        rig.say("PFADD x a b c d e f g h i j; PFCOUNT x; DISTINCT.INTERCARD x y; PFMERGE x y");
    });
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

fn use_key(rig: &mut Rig) {
    let mut uses = USES.map(|(_, uses)| uses.replace('@', "x")).to_vec();
    uses.sort();
    uses.dedup();
    rig.say(&uses.join("; "));
    rig.say("SKETCH.INFO x; SKETCH.EXPORT x; DUMP x; MEMORY USAGE x; COPY x y");
}

/// A replay ignores `maxmemory`, so this stands in for the end of the machine's memory.
fn open(disk: &FakeDisk) -> Result<Rig, nigh_server::Error> {
    nigh::with_memory_budget(16 * Rig::MEMORY, || Rig::open(disk))
}

/// After `work`, replaying the log must give the same keys, and their snapshot must load.
fn with_server(work: impl FnOnce(&mut Rig)) {
    let disk = FakeDisk::default();
    let mut rig = Rig::open(&disk).expect("an empty folder opens");
    work(&mut rig);
    let crashed = FakeDisk::holding(disk.files());
    let replayed = Rig::open(&crashed).expect("the log replays");
    assert!(saved_keys(&rig, &disk) == saved_keys(&replayed, &crashed), "the replay differs");
    Rig::open(&disk).expect("the snapshot loads");
}

/// The records of keys that never expire.
fn saved_keys(rig: &Rig, disk: &FakeDisk) -> Vec<Vec<u8>> {
    rig.save().expect("the disk is well");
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
    Rig::open(&disk).expect("an empty folder opens").save().expect("the disk is well");
    let mut files = disk.files();
    files.insert(name.into(), change(&files[name]));
    let disk = FakeDisk::holding(files);
    if let Ok(mut rig) = open(&disk) {
        rig.say(&every_use());
        rig.save().expect("the disk is well");
        Rig::open(&disk).expect("what was accepted once loads again");
    }
}

//! Writes valid inputs for each target into `fuzz/corpus`, for the fuzzer to start from.

use std::path::Path;

use nigh::{Groups, Sketch, ValueType};
use nigh_commands::dump::unseal;
use nigh_server::testing::{EVERY_KIND, FakeDisk, TestServer, USES, records};

const KEY_COMMANDS: &str = "MULTI; SET a 1 EX 99; RENAME a b; COPY b c DB 1; EXEC; WATCH b; \
    HELLO 3; SELECT 1; PEXPIRE c 5 GT; SCAN 0 MATCH * COUNT 5; CONFIG SET default-layout native";
const RDB_RECORDS: &str = include_str!("../../crates/nigh-commands/src/dump/file/records.txt");

fn main() {
    let disk = FakeDisk::default();
    let mut server = TestServer::open(&disk).unwrap();
    let commands: Vec<_> = EVERY_KIND.split("; ").collect();
    for (index, pair) in commands.windows(2).enumerate() {
        write(
            "requests",
            index,
            &pair.iter().flat_map(|command| frame(command)).collect::<Vec<_>>(),
        );
    }
    commands.iter().for_each(|command| drop(server.say(command)));
    let (_, log) = disk.files().into_iter().find(|(name, _)| name.starts_with("log-")).unwrap();
    let entries: Vec<_> = records(&log).into_iter().map(|(_, payload)| payload).collect();
    for (index, pair) in entries.windows(2).enumerate() {
        write("log", index, &pair.concat());
    }
    server.save().unwrap();
    for (offset, payload) in records(&disk.files()["snapshot-00000002"]) {
        write("snapshot", offset, payload);
    }
    write("requests", "keys", (KEY_COMMANDS.replace("; ", "\n") + "\n").as_bytes());
    for spec in nigh_server::specs() {
        write("requests", spec.name(), format!("{} text 1 2\n", spec.name()).as_bytes());
    }
    for &(key, uses) in USES {
        write("requests", key, (uses.replace('@', key).replace("; ", "\n") + "\n").as_bytes());
        let reply = server.call(&[b"DUMP", key.as_bytes()]);
        let body = unseal(last_bulk(&reply)).unwrap();
        write("restore", key, body);
        write("rdb", key, &[b"VALKEY080", &body[..1], b"\x01k", &body[1..], b"\xff"].concat());
        let export = server.call(&[b"SKETCH.EXPORT", key.as_bytes()]);
        if export.starts_with(b"$") {
            write("groups", key, &one_group(last_bulk(&export)));
        }
        for (family, name) in ["BF", "CF", "SKETCH"].into_iter().enumerate() {
            let chunks = chunks(&mut server, &format!("{name}.SCANDUMP"), key);
            write("loadchunk", format!("{name}-{key}"), &[&[family as u8], &chunks[..]].concat());
        }
    }
    let hex: String = RDB_RECORDS.lines().filter(|line| !line.starts_with('#')).collect();
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    let every_type = Vec::from_iter((0..hex.len()).step_by(2).map(byte));
    write("rdb", "every-type", &[b"REDIS0014", &every_type[..], b"\xff"].concat());
    let image = server.call(&[b"SKETCH.EXPORT", b"n:theta", b"FORMAT", b"DATASKETCHES"]);
    write("datasketches", "plain", &[&[0], last_bulk(&image)].concat());
    let images = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates/nigh/tests/fixtures/images");
    for path in images.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let values = ValueType::ALL.iter().position(|it| path.extension().unwrap() == it.name());
        if let Some(pick) = values {
            let input = [vec![pick as u8], std::fs::read(&path).unwrap()].concat();
            write("datasketches", path.file_name().unwrap().display(), &input);
        }
    }
    write("hyperloglog", "sparse", last_bulk(&server.call(&[b"GET", b"pf"])));
    server.say("CONFIG SET hll-sparse-max-bytes 0; PFADD pf dense");
    write("hyperloglog", "dense", last_bulk(&server.call(&[b"GET", b"pf"])));
}

/// A file of one group that holds this sketch, without its checksum.
fn one_group(sketch: &[u8]) -> Vec<u8> {
    let mut groups = Groups::new(["day", "land"], Sketch::from_bytes(sketch).unwrap());
    groups.entry(b"1\tDE");
    let mut file = groups.to_bytes();
    file.truncate(file.len() - 8);
    file
}

fn frame(command: &str) -> Vec<u8> {
    let words: Vec<_> =
        command.split(' ').map(|word| format!("${}\r\n{word}\r\n", word.len())).collect();
    format!("*{}\r\n{}", words.len(), words.concat()).into()
}

fn chunks(server: &mut TestServer, command: &str, key: &str) -> Vec<u8> {
    let (mut cursor, mut all) = (0_i64, Vec::new());
    loop {
        let reply =
            server.call(&[command.as_bytes(), key.as_bytes(), cursor.to_string().as_bytes()]);
        let text = String::from_utf8_lossy(&reply);
        match text.lines().nth(1).and_then(|line| line[1..].parse().ok()) {
            None | Some(0) => return all,
            Some(next) => cursor = next,
        }
        let chunk = last_bulk(&reply);
        all.extend(
            [&cursor.to_le_bytes()[..], &(chunk.len() as u16).to_le_bytes(), chunk].concat(),
        );
    }
}

/// The one bulk string, with which the reply ends.
fn last_bulk(reply: &[u8]) -> &[u8] {
    let bulk = &reply[reply.iter().position(|byte| *byte == b'$').unwrap()..];
    &bulk[bulk.iter().position(|byte| *byte == b'\n').unwrap() + 1..bulk.len() - 2]
}

fn write(target: &str, name: impl std::fmt::Display, bytes: &[u8]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(target);
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(format!("seed-{name}")), bytes).unwrap();
}

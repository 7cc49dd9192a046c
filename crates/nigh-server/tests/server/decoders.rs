//! Feeds every decoder cut and mutated bytes with valid checksums, and uses whatever it accepts. A
//! panic closes the connection, and the memory limit is far below what the machine would notice.

use nigh_commands::dump::{seal, unseal};
use nigh_server::testing::{EVERY_KIND, USES};
use nigh_server::{Config, Server};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::support::{Client, config, project_path};

const ROUNDS: usize = 400;
const MEMORY: usize = 4 << 20;

fn mutated(bytes: &[u8], random: &mut SmallRng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.random_range(1..=2) {
        let at = random.random_range(0..bytes.len());
        let extreme =
            [u64::MAX, 0, 1 << 31, i64::MAX as u64, f64::NAN.to_bits(), f64::MAX.to_bits()];
        match random.random_range(0..8) {
            0 => bytes.truncate(at + 1),
            1 => bytes[at..]
                .iter_mut()
                .zip(extreme.choose(random).unwrap().to_le_bytes())
                .for_each(|(byte, new)| *byte = new),
            // A length or an integer field becomes a 64-bit one.
            2 => drop(bytes.splice(
                at..=at,
                [0x81].into_iter().chain(extreme.choose(random).unwrap().to_be_bytes()),
            )),
            3 => bytes[at] ^= 1 << random.random_range(0..8),
            4 => bytes[at] = random.random_range(0..4),
            _ => bytes[at] = random.random(),
        }
    }
    bytes
}

/// `load` offers mutations of what `original` gives as key `x`.
fn survive(
    keys: &[&str],
    original: impl Fn(&mut Client, &str) -> Vec<u8>,
    load: impl Fn(&mut Client, &str, Vec<u8>) -> bool,
) {
    let server = Server::start(Config { max_memory: Some(MEMORY), ..config() }).unwrap();
    let (mut client, mut random) = (Client::of(&server), SmallRng::seed_from_u64(1));
    client.run(EVERY_KIND);
    let mut accepted = 0;
    for (key, uses) in USES.iter().copied().filter(|(key, _)| keys.is_empty() || keys.contains(key))
    {
        let bytes = original(&mut client, key);
        for _ in 0..ROUNDS {
            if load(&mut client, key, mutated(&bytes, &mut random)) {
                accepted += 1;
                client.try_out(uses, "x");
                client.try_out("SKETCH.INFO @; SKETCH.EXPORT @; DUMP @; MEMORY USAGE @", "x");
                let copied = client.say("COPY x y");
                assert!(copied == ":1" || copied.starts_with("-OOM"), "{key}: {copied}");
            }
            client.run("DEL x y");
        }
    }
    assert!(accepted > ROUNDS / 10, "{accepted}");
    assert!(client.info("used_memory_peak").parse::<usize>().unwrap() < MEMORY + (1 << 16));
}

#[test]
fn restore_payloads() {
    survive(
        &[],
        |client, key| unseal(client.call(&["DUMP", key]).bytes()).unwrap().to_vec(),
        |client, _, body| !client.call(&[&b"RESTORE"[..], b"x", b"0", &seal(body)]).is_error(),
    );
}

#[test]
fn compressed_strings_and_compact_sets() {
    const BODIES: [&[u8]; 3] = [
        b"\x00\xc3\x0b0\x03abca\xe0!\x02\x01bc",
        b"\x14\x15\x15\x00\x00\x00\x03\x00\x83red\x04\x85green\x06\x07\x01\xff",
        b"\x0b\x0c\x02\x00\x00\x00\x02\x00\x00\x00\xfe\xff\x01\x00",
    ];
    survive(
        &["text", "set", "pf"],
        |_, key| BODIES[key.len() - 2].to_vec(),
        |client, _, body| !client.call(&[&b"RESTORE"[..], b"x", b"0", &seal(body)]).is_error(),
    );
}

#[test]
fn hyperloglog_strings() {
    let set = |client: &mut Client, _: &str, string: Vec<u8>| {
        !client.call(&[&b"SET"[..], b"x", &string]).is_error()
    };
    survive(&["pf"], |client, key| client.call(&["GET", key]).bytes().to_vec(), set);
    let dense = |client: &mut Client, key: &str| {
        client.run("CONFIG SET hll-sparse-max-bytes 0; PFADD pf dense");
        client.call(&["GET", key]).bytes().to_vec()
    };
    survive(&["pf"], dense, set);
}

#[test]
fn datasketches_images() {
    let import = |values: &'static str| {
        let options =
            ["FORMAT", "DATASKETCHES", "ITEMS", "TEXT", "VALUES", values].map(str::as_bytes);
        move |client: &mut Client, _: &str, image: Vec<u8>| {
            let words = [&[&b"SKETCH.IMPORT"[..], b"x", &image][..], &options].concat();
            !client.call(&words).is_error()
        }
    };
    let plain = |client: &mut Client, key: &str| {
        client.call(&["SKETCH.EXPORT", key, "FORMAT", "DATASKETCHES"]).bytes().to_vec()
    };
    survive(&["n:theta", "n:digest"], plain, import("double"));
    for (key, name) in [
        ("n:theta", "theta.long"),
        ("n:shared", "hll-set.long"),
        ("n:distinct", "hll-4.long"),
        ("n:distinct", "hll-6.long"),
        ("n:digest", "kll.int"),
        ("n:digest", "t-digest.float"),
        ("n:top", "frequent.string"),
    ] {
        let image = std::fs::read(project_path("crates/nigh/tests/fixtures/images").join(name));
        let (image, (_, values)) = (image.unwrap(), name.split_once('.').unwrap());
        survive(&[key], |_, _| image.clone(), import(values));
    }
}

#[test]
fn loadchunk_headers() {
    fn command(key: &str, name: &str) -> String {
        format!("{}.{name}", if key.ends_with("bloom") { "BF" } else { "CF" })
    }
    survive(
        &["bloom", "cuckoo", "n:bloom", "n:cuckoo"],
        |client, key| client.call(&[&command(key, "SCANDUMP"), key, "0"]).items[1].bytes().to_vec(),
        |client, key, header| {
            let mut load = |cursor: usize, bytes: &[u8]| {
                client.call(&[
                    command(key, "LOADCHUNK").as_bytes(),
                    b"x",
                    cursor.to_string().as_bytes(),
                    bytes,
                ])
            };
            let accepted = !load(1, &header).is_error();
            load(9, &[0xFF; 8]);
            load(usize::from(header[0]), &header);
            accepted
        },
    );
}

#[test]
fn commands_with_extreme_arguments() {
    const WORDS: &str = "0 1 2 3 -1 0.5 1e-300 1e308 inf nan 65536 4294967295 4294967296 9223372036854775807 \
        -9223372036854775808 a ITEMS CAPACITY ERROR EXPANSION NONSCALING BUCKETSIZE MAXITERATIONS WEIGHTS COMPRESSION \
        OVERRIDE LAYOUT NATIVE REPLACE DB COUNT EX PXAT ABSTTL GET SET INFO GETKEYS USAGE";
    let server = Server::start(Config { max_memory: Some(MEMORY), ..config() }).unwrap();
    let (mut client, mut random) = (Client::of(&server), SmallRng::seed_from_u64(2));
    let keys: Vec<_> = USES.iter().map(|(key, _)| *key).chain(["new"; 6]).collect();
    let words: Vec<_> = WORDS.split_whitespace().collect();
    for spec in nigh_server::specs()
        .filter(|spec| !matches!(spec.name(), "QUIT" | "SHUTDOWN" | "MULTI" | "CONFIG"))
    {
        client.run(&format!("RESET; FLUSHALL; {EVERY_KIND}"));
        for _ in 0..300 {
            let len = spec.arity.unsigned_abs() as usize
                + if spec.arity < 0 { random.random_range(0..5) } else { 0 };
            let mut word = |index| match index {
                0 => spec.name(),
                _ if index == 1 || random.random_ratio(1, 8) => keys.choose(&mut random).unwrap(),
                _ if random.random() => words[..15].choose(&mut random).unwrap(),
                _ => words.choose(&mut random).unwrap(),
            };
            let command: Vec<_> = (0..len).map(&mut word).collect();
            client.send(
                &[crate::support::frame(&command), b"DEL new\r\nECHO next\r\n".to_vec()].concat(),
            );
            let replies = [(); 3].map(|()| crate::support::Reply::read(&mut client.0));
            assert_eq!(
                replies[2].as_ref().map(ToString::to_string).as_deref(),
                Some("next"),
                "{command:?}"
            );
        }
    }
}

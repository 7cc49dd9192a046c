//! Commands on keys of any type.

use nigh_commands::args::is;
use nigh_commands::{Args, Failure, Outcome, Reply};

use super::{Command, bad_subcommand, database, integer, keyword};
use crate::batch::Batch;
use crate::glob;
use crate::store::{DATABASES, Entry, key_overhead};

pub(super) const COMMANDS: &[Command] = nigh_commands::rows!(Command: Keyspace {
    "DEL key [key ...]", -2, Shrink, All, delete, "Removes keys, and tells how many there were.";
    "UNLINK key [key ...]", -2, Shrink, All, delete, "The same as DEL.";
    "EXISTS key [key ...]", -2, Read, All, exists, "How many of the keys exist.";
    "TYPE key", 2, Read, First, type_name, "The name of the key's type, or `none`.";
    "RENAME key newkey", 3, Shrink, FirstTwo, rename, "Moves a value and its expiry, replacing `newkey`.";
    "RENAMENX key newkey", 3, Shrink, FirstTwo, rename_if_free, "The same, unless `newkey` exists: 1 or 0.";
    "COPY source destination [DB index] [REPLACE]", -3, Write, FirstTwo, copy,
        "Copies a value of any type, and its expiry: 1 or 0.";
    "KEYS pattern", 2, Read, None, keys, "All keys that match. Other clients wait for it, so prefer SCAN.";
    "SCAN cursor [MATCH pattern] [COUNT count] [TYPE type]", -2, Read, None, scan,
        "The next cursor and some keys. A walk from 0 to 0 meets every key that exists throughout.";
    "DBSIZE", 1, Read, None, size, "The number of keys in the database.";
    "FLUSHDB [ASYNC|SYNC]", -1, Shrink, None, flush_database, "Empties the database.";
    "FLUSHALL [ASYNC|SYNC]", -1, Shrink, None, flush_all, "Empties all databases.";
    "MEMORY USAGE key [SAMPLES count]", -2, Read, Second, memory, "The bytes that a key really takes.";
});

fn delete(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    let removed = args[1..].iter().filter(|key| batch.keys.remove(key).is_some()).count();
    if removed > 0 {
        batch.record(args);
    }
    batch.reply.count(removed as u64);
    Ok(())
}

fn exists(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    let found = args[1..].iter().filter(|key| batch.keys.entry(key).is_some()).count();
    batch.reply.count(found as u64);
    Ok(())
}

fn type_name(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    batch.reply.status(batch.keys.value(args[1]).map_or("none", |value| value.type_name()));
    Ok(())
}

fn rename(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    move_key(batch, args, true)?;
    batch.reply.ok();
    Ok(())
}

fn rename_if_free(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    let moved = move_key(batch, args, false)?;
    batch.reply.integer(moved.into());
    Ok(())
}

fn move_key(batch: &mut Batch<'_>, args: Args<'_>, replace: bool) -> Outcome<bool> {
    let (from, to) = (args[1], args[2]);
    let expiry = batch.keys.entry(from).ok_or("ERR no such key")?.expiry;
    if from == to || (!replace && batch.keys.entry(to).is_some()) {
        return Ok(false);
    }
    nigh::host::charge(key_overhead(to, expiry).saturating_sub(key_overhead(from, expiry)))?;
    if let Some(entry) = batch.keys.remove(from) {
        batch.keys.insert(to, entry.value, expiry);
    }
    batch.record(args);
    Ok(true)
}

fn copy(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    let (own_db, mut db, mut replace) = (batch.keys.db, batch.keys.db, false);
    let mut options = args[3..].iter();
    while let Some(option) = options.next() {
        match keyword(option).as_str() {
            "REPLACE" => replace = true,
            "DB" => db = database(options.next().ok_or(Failure::SYNTAX)?)?,
            _ => return Err(Failure::SYNTAX),
        }
    }
    if db == own_db && args[1] == args[2] {
        return Err("ERR source and destination objects are the same".into());
    }
    batch.keys.db = db;
    batch.reap(args[2]);
    let free = replace || batch.keys.entry(args[2]).is_none();
    batch.keys.db = own_db;

    let source = batch.keys.entry(args[1]).filter(|_| free);
    let copied = source
        .map(|entry| entry.value.try_clone().map(|value| (value, entry.expiry)))
        .transpose()?;
    batch.reply.integer(copied.is_some().into());
    if let Some((value, expiry)) = copied {
        batch.keys.db = db;
        batch.keys.insert(args[2], value, expiry);
        batch.keys.db = own_db;
        batch.record(args);
    }
    Ok(())
}

fn keys(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    let mut found = Vec::new();
    batch
        .keys
        .scan(0, usize::MAX, |key, _| found.extend(glob::matches(args[1], key).then_some(key)));
    batch.reply.array(found.len());
    found.into_iter().for_each(|key| batch.reply.bulk(key));
    Ok(())
}

fn scan(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    let cursor = str::from_utf8(args[1])
        .ok()
        .and_then(|text| text.parse().ok())
        .ok_or("ERR invalid cursor")?;
    let (mut pattern, mut count, mut wanted_type) = (None, 10, None);
    for option in args[2..].chunks(2) {
        match (keyword(option[0]).as_str(), option) {
            ("MATCH", [_, word]) => pattern = Some(*word),
            ("COUNT", [_, word]) if integer(word)? > 0 => count = integer(word)? as usize,
            ("TYPE", [_, word]) => wanted_type = Some(*word),
            _ => return Err(Failure::SYNTAX),
        }
    }
    let wanted = |key: &[u8], entry: &Entry| {
        pattern.is_none_or(|pattern| glob::matches(pattern, key))
            && wanted_type.is_none_or(|name| is(name, entry.value.type_name()))
    };
    let mut found = Vec::new();
    let next = batch
        .keys
        .scan(cursor, count, |key, entry| found.extend(wanted(key, entry).then_some(key)));
    batch.reply.array(2);
    batch.reply.text(&next.to_string());
    batch.reply.array(found.len());
    found.into_iter().for_each(|key| batch.reply.bulk(key));
    Ok(())
}

fn size(batch: &mut Batch<'_>, _: Args<'_>) -> Outcome {
    batch.reply.count(batch.keys.count().0 as u64);
    Ok(())
}

fn flush_database(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    flush(batch, args, batch.keys.db..batch.keys.db + 1)
}

fn flush_all(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    flush(batch, args, 0..DATABASES)
}

fn flush(batch: &mut Batch<'_>, args: Args<'_>, databases: std::ops::Range<u8>) -> Outcome {
    if args.len() > 2 || args.get(1).is_some_and(|mode| !is(mode, "ASYNC") && !is(mode, "SYNC")) {
        return Err(Failure::SYNTAX);
    }
    let own_db = batch.keys.db;
    for db in databases {
        batch.keys.db = db;
        batch.keys.flush();
    }
    batch.keys.db = own_db;
    batch.record(args);
    batch.reply.ok();
    Ok(())
}

fn memory(batch: &mut Batch<'_>, args: Args<'_>) -> Outcome {
    let ("USAGE", [key, options @ ..]) = (keyword(args[1]).as_str(), &args[2..]) else {
        return Err(bad_subcommand(args, &["USAGE"]));
    };
    for option in options.chunks(2) {
        if !matches!(option, [name, count] if is(name, "SAMPLES") && integer(count)? >= 0) {
            return Err(Failure::SYNTAX);
        }
    }
    match batch.keys.entry(key) {
        Some(entry) => batch.reply.count(entry.memory_bytes(key) as u64),
        None => batch.reply.null(),
    }
    Ok(())
}

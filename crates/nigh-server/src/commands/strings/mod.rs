//! Strings, of which a PF* key, a counter and a bitmap are each one.

mod bit_field;
mod bit_operation;
mod bits;
mod counter;
mod whole;

use nigh_commands::{Failure, Outcome};

use super::KeyCommand;
use super::expiry::Time;
use crate::store::{ByteString, Value, View};

pub(super) const COMMANDS: &[KeyCommand] = nigh_commands::rows!(KeyCommand:
    String {
        "GET key", 2, Read, First, whole::get, "The string, or null.";
        "MGET key [key ...]", -2, Read, All, whole::get_many, "Each key's string, or null if it holds none.";
        "GETDEL key", 2, Shrink, First, whole::get_and_delete, "As `GET`, and removes the key.";
        "GETEX key [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|PERSIST]",
            -2, Shrink, First, whole::get_and_expire, "As `GET`, and sets or removes the expiry.";
        "SET key value [NX|XX] [GET] [EX seconds|PX milliseconds|EXAT unix-seconds|PXAT unix-milliseconds|KEEPTTL]",
            -3, Write, First, whole::set, "Stores a string over a value of any type.";
        "MSET key value [key value ...]", -3, Write, Pairs, whole::set_many,
            "The same for several keys at one moment. If they do not all fit in memory, none is set.";
        "SETNX key value", 3, Write, First, whole::set_if_free, "Stores a string unless the key exists: 1 or 0.";
        "SETEX key seconds value", 4, Write, First, |context, args| whole::set_expiring(context, args, Time::Seconds),
            "`SET` with `EX`.";
        "PSETEX key milliseconds value", 4, Write, First, |context, args| whole::set_expiring(context, args, Time::Millis),
            "`SET` with `PX`.";
        "STRLEN key", 2, Read, First, whole::length, "The string's length in bytes.";
        "INCR key", 2, Write, First, |context, args| counter::add(context, args, 1),
            "Adds 1 to a 64-bit integer, which starts at 0, and tells the result.";
        "INCRBY key increment", 3, Write, First, counter::increase, "The same for any amount.";
        "DECR key", 2, Write, First, |context, args| counter::add(context, args, -1), "As `INCR`, but subtracts.";
        "DECRBY key decrement", 3, Write, First, counter::decrease, "The same for any amount.";
    }
    Bitmap {
        "SETBIT key offset 0|1", 4, Write, First, bits::set,
            "Sets a bit of a string, which grows with zeros as needed, and tells the old bit. Offsets are below 2^32, and 0 is the first byte's highest bit.";
        "GETBIT key offset", 3, Read, First, bits::get, "The bit, which is 0 past the string's end.";
        "BITCOUNT key [start end [BYTE|BIT]]", -2, Read, First, bits::count,
            "The number of set bits, in all or from `start` to `end` inclusive. Negative positions count from the end.";
        "BITOP AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE destination source [source ...]", -4, Write, FromSecond, bit_operation::combine,
            "Stores the sources' combination and tells its length, which is the longest source's. `DIFF` keeps the bits that only the first has, `DIFF1` those that only others have, `ANDOR` those of the first and any other, and `ONE` those of exactly one.";
        "BITFIELD key [GET type offset|SET type offset value|INCRBY type offset increment|OVERFLOW WRAP|SAT|FAIL ...]", -2, Write, First, bit_field::run,
            "Reads and writes integers of the types `i1` to `i64` and `u1` to `u63`, at a bit offset or at `#n` times their width. `SET` gives the old value and `INCRBY` the new, or null for an overflow under `FAIL`.";
        "BITFIELD_RO key [GET type offset ...]", -2, Read, First, bit_field::run_read_only, "The same, for reads alone.";
    }
);

fn find<'a>(keys: &'a View<'_>, key: &[u8]) -> Outcome<Option<&'a [u8]>> {
    match keys.value(key) {
        None => Ok(None),
        Some(Value::String(bytes)) => Ok(Some(bytes)),
        Some(_) => Err(Failure::WRONG_TYPE),
    }
}

fn find_mut<'a>(keys: &'a mut View<'_>, key: &[u8]) -> Outcome<Option<&'a mut ByteString>> {
    match keys.value_mut(key) {
        None => Ok(None),
        Some(Value::String(string)) => Ok(Some(string)),
        Some(_) => Err(Failure::WRONG_TYPE),
    }
}

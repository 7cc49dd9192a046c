//! Strings that hold a 64-bit integer in decimal.

use nigh::host::{charge, copy_of};
use nigh_commands::{Args, Outcome, Reply};

use super::find_mut;
use crate::commands::context::KeyContext;
use crate::commands::integer;
use crate::store::Value;

pub(super) fn increase(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    add(context, args, integer(args[2])?)
}

pub(super) fn decrease(context: &mut KeyContext<'_, '_>, args: Args<'_>) -> Outcome {
    add(context, args, integer(args[2])?.checked_neg().ok_or("ERR decrement would overflow")?)
}

pub(super) fn add(context: &mut KeyContext<'_, '_>, args: Args<'_>, amount: i64) -> Outcome {
    let string = find_mut(context.keys, args[1])?;
    let old = string.as_deref().map_or(Ok(0), |string| integer(string))?;
    let new = old.checked_add(amount).ok_or("ERR increment or decrement would overflow")?;
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(new).as_bytes();
    match string {
        // In place, so that counting goes on when memory is full.
        Some(string) => {
            let bytes = string.as_mut_vec();
            charge(digits.len().saturating_sub(bytes.capacity()))?;
            bytes.clear();
            bytes.reserve_exact(digits.len());
            bytes.extend_from_slice(digits);
        }
        None => context.keys.insert(args[1], Value::String(copy_of(digits)?.into()), None),
    }
    context.record(args);
    context.reply.integer(new);
    Ok(())
}

//! What operators and their tools ask a server about itself.

use nigh_commands::{Args, Outcome, Reply, args};

use super::context::ServerContext;
use super::{ServerCommand, bad_subcommand, find, integer, keyword, rows, timeout};
use crate::stats::BUCKETS;

pub(super) const COMMANDS: &[ServerCommand] = nigh_commands::rows!(ServerCommand: Server {
    "SLOWLOG GET [count]|LEN|RESET", -2, Read, None, slow_log,
        "The latest [slow commands](server.md#finding-trouble), each with its key and without its items.";
    "LATENCY HISTOGRAM [command ...]", -2, Read, None, latency,
        "For each command, its calls and how many took up to each power of two microseconds.";
    "ROLE", 1, Read, None, role, "Always a `master` without replicas.";
    "WAIT replicas milliseconds", 3, Read, None, wait, "Replies 0 at once, since no replica can appear.";
});

fn slow_log(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    let (log, reply) = (&context.stats.slow_log, &mut *context.reply);
    match (keyword(args[1]).as_str(), &args[2..]) {
        ("GET", count @ ([] | [_])) => {
            let count = match count.first().map_or(Some(10), |word| args::integer(word)) {
                Some(count @ -1..) => usize::try_from(count).unwrap_or(usize::MAX),
                _ => return Err("ERR count should be greater than or equal to -1".into()),
            };
            let entries = log.newest(count);
            reply.array(entries.len());
            for (id, entry) in entries {
                reply.array(6);
                reply.counts(&[id, entry.time, entry.micros]);
                reply.array(entry.words.len());
                entry.words.iter().for_each(|word| reply.bulk(word));
                reply.text(&entry.address);
                reply.text(&entry.client_name);
            }
        }
        ("LEN", []) => reply.count(log.len() as u64),
        ("RESET", []) => {
            log.clear();
            reply.ok();
        }
        _ => return Err(bad_subcommand(args, &["GET", "LEN", "RESET"])),
    }
    Ok(())
}

fn latency(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    if keyword(args[1]) != "HISTOGRAM" {
        return Err(bad_subcommand(args, &["HISTOGRAM"]));
    }
    let mut wanted = vec![args.len() == 2; rows().len()];
    args[2..].iter().filter_map(|name| find(name)).for_each(|row| wanted[row.index] = true);
    let histograms = rows().iter().filter(|row| wanted[row.index]);
    let histograms = histograms.map(|row| (row, context.stats.histogram(row.index)));
    let used = Vec::from_iter(histograms.filter(|(_, calls)| calls[BUCKETS - 1] > 0));
    let reply = &mut *context.reply;
    reply.map(used.len());
    for (row, calls) in used {
        let mut steps = Vec::from_iter((0..).map(|bucket| 1 << bucket).zip(calls));
        steps.retain(|(_, calls)| *calls > 0);
        steps.dedup_by_key(|(_, calls)| *calls);
        reply.text(&row.lowercase);
        reply.map(2);
        reply.text("calls");
        reply.count(calls[BUCKETS - 1]);
        reply.text("histogram_usec");
        reply.map(steps.len());
        steps.into_iter().for_each(|(micros, calls)| reply.counts(&[micros, calls]));
    }
    Ok(())
}

fn role(context: &mut ServerContext<'_>, _: Args<'_>) -> Outcome {
    context.reply.array(3);
    context.reply.text("master");
    context.reply.integer(0);
    context.reply.array(0);
    Ok(())
}

fn wait(context: &mut ServerContext<'_>, args: Args<'_>) -> Outcome {
    integer(args[1])?;
    timeout(args[2], context.now)?;
    context.reply.integer(0);
    Ok(())
}

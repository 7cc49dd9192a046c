//! CF.ADD, CF.INSERT and their NX forms.

use nigh::either;
use nigh::host::{Hashing, Insertion};
use smallvec::{SmallVec, smallvec};

use super::create::{self, Plan};
use super::find_mut;
use crate::fusion::{self, Commands};
use crate::recording::Hashes;
use crate::settings::MAX_CAPACITY;
use crate::{Answers, Args, Context, Failure, Outcome, Reply, args};

const FULL: &str = "Filter is full";

/// A parsed add command.
struct Request<'a> {
    args: Args<'a>,
    /// The items are the words from here on.
    first_item: usize,
    only_if_absent: bool,
    /// How to create a missing filter, if at all.
    plan: Option<Plan>,
}

/// How far a request got: all items, unless memory was refused.
struct Progress {
    done: usize,
    error: Option<nigh::Error>,
}

pub(super) fn add(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    add_one(context, args, false)
}

pub(super) fn add_if_absent(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    add_one(context, args, true)
}

pub(super) fn insert(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    add_many(context, args, false)
}

pub(super) fn insert_if_absent(context: &mut Context<'_>, args: Args<'_>) -> Outcome {
    add_many(context, args, true)
}

fn add_one(context: &mut Context<'_>, args: Args<'_>, only_if_absent: bool) -> Outcome {
    let plan = Some(Plan::new(context));
    let mut insertion = [Insertion::Refused];
    apply(context, &Request { args, first_item: 2, only_if_absent, plan }, &mut insertion)?;
    if insertion == [Insertion::Refused] {
        context.reply.note_full(1);
        return Err(FULL.into());
    }
    context.reply.boolean(insertion == [Insertion::Stored]);
    Ok(())
}

fn add_many(context: &mut Context<'_>, args: Args<'_>, only_if_absent: bool) -> Outcome {
    let request = parse(context, args, only_if_absent)?;
    let count = args.len() - request.first_item;
    let mut insertions: SmallVec<[_; 64]> = smallvec![Insertion::Refused; count];
    let Progress { done, error } = apply(context, &request, &mut insertions)?;
    context.reply.array(count);
    reply_insertions(context.reply, &insertions[..done], only_if_absent);
    if let Some(error) = error {
        let failure = error.into();
        (done..count).for_each(|_| context.reply.failure(&failure));
    }
    Ok(())
}

fn parse<'a>(context: &Context<'_>, args: Args<'a>, only_if_absent: bool) -> Outcome<Request<'a>> {
    let (mut plan, mut may_create) = (Plan::new(context), true);
    let mut words = args[2..].iter();
    loop {
        let mut next = || words.next().copied().ok_or(Failure::ARITY);
        match next()? {
            word if args::is(word, "ITEMS") => break,
            word if args::is(word, "NOCREATE") => may_create = false,
            word if args::is(word, "ERROR") => plan.error = Some(create::error_rate(next()?)?),
            word if args::is(word, "LAYOUT") => plan.layout = Some(args::layout(next()?)?),
            word if args::is(word, "CAPACITY") => {
                let capacity = create::capacity(next()?)?;
                if !plan.allows_capacity(capacity) && !context.replaying {
                    let range = format!("[cf-bucket-size * 2, {MAX_CAPACITY}]");
                    return Err(format!("Capacity must be in the range {range}").into());
                }
                plan.capacity = capacity as u64;
            }
            word => return Err(create::unknown_option(word)),
        }
    }
    if words.len() == 0 {
        return Err(Failure::ARITY);
    }
    let first_item = args.len() - words.len();
    Ok(Request { args, first_item, only_if_absent, plan: may_create.then_some(plan) })
}

/// Offers the items, creating the filter if needed, and journals what happened. A failure means that
/// no item was offered.
fn apply(
    context: &mut Context<'_>,
    request: &Request<'_>,
    insertions: &mut [Insertion],
) -> Outcome<Progress> {
    let Request { args, first_item, only_if_absent, .. } = *request;
    let limit =
        if context.replaying { usize::MAX } else { context.settings.cf_max_expansions as _ };
    let (mut created, mut done, mut hashes) = (false, 0, Hashes::default());
    let filter = match find_mut(context.keys, args[1])? {
        Some(filter) => filter,
        None => {
            request.plan.as_ref().ok_or(Failure::NOT_FOUND)?.create(context, args[1])?;
            created = true;
            find_mut(context.keys, args[1])?.ok_or(Failure::WRONG_TYPE)?
        }
    };
    if either!(&filter, filter => filter.sub_filters()) >= limit {
        context.reply.note_full(1);
        return Err("Maximum expansions reached".into());
    }
    let report = |insertion| {
        insertions[done] = insertion;
        done += 1;
    };
    let result = either!(filter, filter => {
        filter.offer_hashes(hashes.of(filter.hasher(), &args[first_item..]), only_if_absent, report)
    });
    // A host that takes no effects is told of just the items that were offered, and of no option,
    // which a replica might refuse.
    if (created || result.is_err() || first_item > 3) && !context.journal.takes_effects() {
        if insertions.contains(&Insertion::Stored) {
            let name: &[u8] = if only_if_absent { b"CF.INSERTNX" } else { b"CF.INSERT" };
            let head = [name, args[1], b"ITEMS"];
            context.journal.command(&[&head, &args[first_item..][..done]].concat());
        }
    } else {
        let mut stored = Answers::new();
        stored.extend(insertions.iter().map(|insertion| *insertion == Insertion::Stored));
        hashes.journal_added(context.journal, args[1], &stored);
    }
    match result {
        Err(error) if done == 0 => Err(error.into()),
        _ => Ok(Progress { done, error: result.err() }),
    }
}

/// Offers the items of fused commands, and tells what became of those that it came to. It does not let
/// the filter grow, since each command must check how far that has gone.
fn offer_fused(
    context: &mut Context<'_>,
    commands: &Commands<'_>,
    if_absent: bool,
) -> Vec<Insertion> {
    let (mut hashes, mut insertions) =
        (Hashes::default(), Vec::with_capacity(commands.items.len()));
    if let Ok(Some(filter)) = find_mut(context.keys, commands.key)
        && either!(&filter, filter => filter.sub_filters())
            < context.settings.cf_max_expansions as usize
    {
        either!(filter, filter => {
            let (hashes, report) = (hashes.of(filter.hasher(), commands.items), |it| insertions.push(it));
            let _ = nigh::with_memory_budget(0, || filter.offer_hashes(hashes, if_absent, report));
        });
    }
    let mut stored = Answers::new();
    stored.extend(insertions.iter().map(|insertion| *insertion == Insertion::Stored));
    hashes.journal_fused(context.journal, commands, &stored);
    insertions
}

pub(super) fn fused<const IF_ABSENT: bool>(
    context: &mut Context<'_>,
    commands: &Commands<'_>,
) -> fusion::Progress {
    let (insertions, mut failed) = (offer_fused(context, commands, IF_ABSENT), 0);
    for insertion in &insertions {
        if *insertion == Insertion::Refused {
            context.reply.note_full(1);
            context.reply.error(FULL);
            failed += 1;
        } else {
            context.reply.boolean(*insertion == Insertion::Stored);
        }
    }
    fusion::Progress { done: insertions.len(), failed }
}

pub(super) fn insert_fused<const IF_ABSENT: bool>(
    context: &mut Context<'_>,
    commands: &Commands<'_>,
) -> fusion::Progress {
    if parse(context, commands.first, IF_ABSENT).is_err() {
        return fusion::Progress::default();
    }
    let insertions = offer_fused(context, commands, IF_ABSENT);
    for insertion in insertions.chunks(1) {
        context.reply.array(1);
        reply_insertions(context.reply, insertion, IF_ABSENT);
    }
    insertions.len().into()
}

/// Nearly every item of a CF.INSERT is stored, so whole runs of replies go out in one call.
fn reply_insertions(reply: &mut dyn Reply, insertions: &[Insertion], only_if_absent: bool) {
    const RUN: usize = 256;
    let as_booleans = !only_if_absent && reply.is_resp3();
    for run in insertions.chunks(RUN) {
        if !only_if_absent && run.iter().all(|insertion| *insertion == Insertion::Stored) {
            reply.booleans(&[true; RUN][..run.len()]);
            continue;
        }
        reply.note_full(run.iter().filter(|insertion| **insertion == Insertion::Refused).count());
        for insertion in run {
            match insertion {
                _ if as_booleans => reply.boolean(*insertion == Insertion::Stored),
                Insertion::Stored => reply.integer(1),
                Insertion::Present => reply.integer(0),
                Insertion::Refused => reply.integer(-1),
            }
        }
    }
}

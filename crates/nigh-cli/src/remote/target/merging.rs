//! Unites values with those that the target has, while its own clients go on writing to them.
//!
//! Where the target has a command for the union, one transaction loads our value beside its key,
//! runs that command and removes the copy. Otherwise the union is made here, and stored only if the
//! key has not changed since it was read.

use anyhow::{Result, bail, ensure};
use nigh::Sketch;
use nigh_commands::ModuleType;
use redis::Value;

use super::{Outcome, Target, Transfer};
use crate::message::{escaped, note};
use crate::remote::abilities::Provider;
use crate::remote::chunks::{Chunks, Dialect, Reading};
use crate::remote::server::{Request, Watch};
use crate::remote::slots::{partial_name, transient_name};
use crate::remote::union::{self, Command, Mergeable, Union};
use crate::remote::values::{self, Expiry, KeyType, Shape};
use crate::remote::{Cause, PerKey, Skip, fetch, payload, per_key};

const MEMBERS_PER_COMMAND: usize = 1000;
/// How often a union is made here before its key counts as too busy.
const SMALL_ATTEMPTS: u32 = 20;
const LARGE_ATTEMPTS: u32 = 3;

/// A key that both sides have.
struct Conflict<'a> {
    key: &'a [u8],
    shape: &'a Shape,
    /// `None` if only the expiries differ.
    value: Option<Mergeable>,
    expiry: Expiry,
}

/// The target's value, where ours differs, and its expiry.
type Rival = (Option<Mergeable>, Expiry);

enum Step<'a> {
    Done(Outcome),
    /// A transaction, which can share a round trip with others.
    Send(Request<'a>),
}

fn changed_meanwhile() -> Skip {
    Skip::new("the target's key was deleted or replaced during the merge: run this again".into())
}

impl Target {
    /// Merges each transfer that was refused because the target has its key.
    pub(super) fn merge_transfers(
        &mut self,
        transfers: &[Transfer<'_>],
        outcomes: &mut [PerKey<Outcome>],
    ) -> Result<()> {
        let (mut conflicts, mut places) = (Vec::new(), Vec::new());
        for (Transfer { key, shape, dump }, outcome) in transfers.iter().zip(outcomes) {
            let Err(refusal) = outcome else { continue };
            match self.to_merge(refusal, || Mergeable::of_payload(&dump.payload, &shape.key_type)) {
                Ok(value) => {
                    conflicts.push(Conflict { key, shape, value, expiry: dump.expiry });
                    places.push(outcome);
                }
                Err(skip) => *outcome = Err(skip),
            }
        }
        if !conflicts.is_empty() {
            std::iter::zip(places, self.merge(&conflicts)?).for_each(|(place, new)| *place = new);
        }
        Ok(())
    }

    /// The same, for one sketch.
    pub(super) fn merge_sketch(
        &mut self,
        key: &[u8],
        shape: &Shape,
        sketch: Sketch,
        expiry: Expiry,
        refusal: Skip,
    ) -> Result<Outcome> {
        let value = self.to_merge(&refusal, || Mergeable::of_sketch(sketch))?;
        Ok(self.merge(&[Conflict { key, shape, value, expiry }])?.remove(0)?)
    }

    /// A conflict's value, or else why the key stays skipped.
    fn to_merge(
        &self,
        refusal: &Skip,
        value: impl FnOnce() -> PerKey<Mergeable>,
    ) -> PerKey<Option<Mergeable>> {
        match refusal.cause {
            Cause::OtherValue if self.policy.merges() => value().map(Some),
            Cause::OtherExpiry if self.policy.merges() => Ok(None),
            _ => Err(refusal.clone()),
        }
    }

    fn merge(&mut self, conflicts: &[Conflict<'_>]) -> Result<Vec<PerKey<Outcome>>> {
        let keys: Vec<_> = conflicts.iter().map(|conflict| conflict.key).collect();
        let (mut outcomes, mut rivals) = (Vec::new(), Vec::new());
        for (index, found) in values::shapes(&mut self.server, &keys)?.into_iter().enumerate() {
            let shape = found.and_then(|found| require_alike(conflicts[index].shape, found));
            outcomes.push(shape.map(|shape| rivals.push((index, shape))).map(|()| Outcome::Merged));
        }
        for batch in values::batches(&rivals, |(_, shape)| shape.bytes) {
            let batch: Vec<_> =
                batch.iter().map(|(index, shape)| (*index, &conflicts[*index], shape)).collect();
            let (mut sent, mut requests) = (Vec::new(), Vec::new());
            for (&(index, conflict, _), theirs) in batch.iter().zip(self.read_rivals(&batch)?) {
                let step = theirs.map_err(Into::into).and_then(|it| self.step(conflict, it));
                match per_key(step)? {
                    Ok(Step::Send(request)) => {
                        sent.push(index);
                        requests.push(request);
                    }
                    Ok(Step::Done(outcome)) => outcomes[index] = Ok(outcome),
                    Err(skip) => outcomes[index] = Err(skip),
                }
            }
            for (index, reply) in sent.into_iter().zip(self.server.pipeline(&requests)?) {
                outcomes[index] = reply.and_then(|reply| match reply {
                    Value::Nil => Err(changed_meanwhile()),
                    _ => Ok(Outcome::Merged),
                });
            }
        }
        Ok(outcomes)
    }

    fn read_rivals(
        &mut self,
        batch: &[(usize, &Conflict<'_>, &Shape)],
    ) -> Result<Vec<PerKey<Rival>>> {
        if let [(_, conflict, shape @ Shape { key_type: KeyType::Module(_), .. })] = *batch {
            let mut read = || {
                let sketch = conflict.value.as_ref().map(|_| self.read(conflict.key, shape));
                Ok((sketch.transpose()?.map(Mergeable::Sketch), self.expiry(conflict.key)?))
            };
            return Ok(vec![per_key(read())?]);
        }
        let keys: Vec<_> = batch.iter().map(|(_, conflict, _)| conflict.key).collect();
        let found = std::iter::zip(batch, values::dumps(&mut self.server, &keys)?);
        let decoded = found.map(|((_, conflict, shape), dump)| {
            let dump = dump?.ok_or_else(changed_meanwhile)?;
            let decode = |_| Mergeable::of_payload(&dump.payload, &shape.key_type);
            Ok((conflict.value.as_ref().map(decode).transpose()?, dump.expiry))
        });
        Ok(decoded.collect())
    }

    fn read(&mut self, key: &[u8], shape: &Shape) -> Result<Sketch> {
        let Self { server, abilities, progress, .. } = self;
        let found = fetch::sketch(server, abilities, key, shape, Reading::AtLeast, progress)?;
        Ok(found.ok_or_else(changed_meanwhile)?)
    }

    fn expiry(&mut self, key: &[u8]) -> Result<Expiry> {
        Ok(values::expiry(&mut self.server, key)?.ok_or_else(changed_meanwhile)?)
    }

    fn step<'a>(
        &mut self,
        conflict: &Conflict<'a>,
        (theirs, their_expiry): Rival,
    ) -> Result<Step<'a>> {
        let (key, mut transaction) = (conflict.key, Request::new(conflict.key, &[b"MULTI"]));
        let mut gains = later(conflict.expiry, their_expiry) != their_expiry;
        match (&conflict.value, theirs) {
            (Some(Mergeable::Set(ours)), Some(Mergeable::Set(theirs))) => {
                for members in union::missing_members(ours, &theirs).chunks(MEMBERS_PER_COMMAND) {
                    transaction = transaction.then(&[&[b"SADD", key], members].concat());
                    gains = true;
                }
            }
            (Some(Mergeable::Sketch(ours)), Some(Mergeable::Sketch(theirs))) => {
                if let Some(union) = Union::of(ours, theirs)? {
                    return self.unite(conflict, ours, union, their_expiry);
                }
            }
            (None, _) => {}
            _ => bail!(changed_meanwhile()),
        }
        Ok(match gains {
            false => Step::Done(Outcome::AlreadyThere),
            true if !self.policy.writes() => Step::Done(Outcome::Merged),
            true => Step::Send(conclude(transaction, conflict, their_expiry)),
        })
    }

    fn unite<'a>(
        &mut self,
        conflict: &Conflict<'a>,
        ours: &Sketch,
        union: Union,
        their_expiry: Expiry,
    ) -> Result<Step<'a>> {
        let (key, shape) = (conflict.key, conflict.shape);
        if let Some(rate) = union.excessive_rate() {
            note(format_args!(
                "the union of {} is over its capacity, and has {:.3}% false positives",
                escaped(key),
                100.0 * rate
            ));
        }
        if !self.policy.writes() {
            return Ok(Step::Done(Outcome::Merged));
        }
        let is_redis_blooms = shape.key_type == KeyType::Module(ModuleType::Bloom)
            && self.abilities.provider(ModuleType::Bloom) == Some(Provider::RedisBloom);
        let command = union.command.filter(|_| !is_redis_blooms);
        drop(union);
        let Some(command) = command else { return self.rewrite(conflict, ours).map(Step::Done) };

        let whole = (!shape.is_large()).then(|| payload::of_sketch(ours.clone()));
        let Some(payload) = whole.filter(|it| it.len() <= self.abilities.argument_limit) else {
            let partial = partial_name(key);
            let united = self.unite_staged(conflict, ours, &partial, command, their_expiry);
            if united.is_err() {
                // Its own failure would only hide the first.
                _ = self.discard(&partial);
            }
            return united.map(|()| Step::Done(Outcome::Merged));
        };
        let beside = transient_name(key, self.server.is_cluster());
        let loaded =
            Request::new(key, &[b"MULTI"]).then(&[b"RESTORE", &beside, b"0", &payload, b"REPLACE"]);
        Ok(Step::Send(conclude(absorb(loaded, command, key, &beside), conflict, their_expiry)))
    }

    fn unite_staged(
        &mut self,
        conflict: &Conflict<'_>,
        ours: &Sketch,
        partial: &[u8],
        command: Command,
        their_expiry: Expiry,
    ) -> Result<()> {
        let Some(dialect) = Dialect::of(&conflict.shape.key_type, &self.abilities) else {
            bail!(self.too_large(conflict.shape.bytes, "it cannot go in chunks"));
        };
        let chunks = &mut Chunks::Memory(ours, dialect);
        self.discard(partial)?;
        self.load_chunks(partial, chunks)?;
        // Another run may be loading the same key under the same name.
        let watch = self.server.watch(partial)?;
        let start = Request::new(conflict.key, &[b"MULTI"]);
        let transaction =
            conclude(absorb(start, command, conflict.key, partial), conflict, their_expiry);
        ensure!(
            self.holds(partial, chunks)? && self.server.commit(&watch, transaction)?,
            Skip::new("its copy on the target did not match it: run this again".into())
        );
        Ok(())
    }

    /// Replaces the key by a union that is made here.
    fn rewrite(&mut self, conflict: &Conflict<'_>, ours: &Sketch) -> Result<Outcome> {
        for _ in 0..if conflict.shape.is_large() { LARGE_ATTEMPTS } else { SMALL_ATTEMPTS } {
            let watch = self.server.watch(conflict.key)?;
            let attempt = per_key(self.try_rewrite(conflict, ours, &watch))?;
            self.server.unwatch(&watch)?;
            if attempt? {
                return Ok(Outcome::Merged);
            }
        }
        bail!(Skip::new(
            "the target cannot unite such a filter itself, and it kept changing there: hold the \
             writes to it, and run this again"
                .into()
        ));
    }

    fn try_rewrite(
        &mut self,
        conflict: &Conflict<'_>,
        ours: &Sketch,
        watch: &Watch,
    ) -> Result<bool> {
        let key = conflict.key;
        let (theirs, their_expiry) = (self.read(key, conflict.shape)?, self.expiry(key)?);
        let mut transaction = Request::new(key, &[b"MULTI"]);
        if let Some(union) = Union::of(ours, theirs)? {
            let payload = payload::of_sketch(union.sketch);
            if payload.len() > self.abilities.argument_limit {
                bail!(self.too_large(payload.len() as u64, "its union must go in one piece"));
            }
            let expiry = later(conflict.expiry, their_expiry).unwrap_or(0).to_string();
            transaction = transaction.then(&[
                b"RESTORE",
                key,
                expiry.as_bytes(),
                &payload,
                b"ABSTTL",
                b"REPLACE",
            ]);
        }
        self.server.commit(watch, conclude(transaction, conflict, their_expiry))
    }
}

fn require_alike(ours: &Shape, theirs: Option<Shape>) -> PerKey<Shape> {
    let theirs = theirs.ok_or_else(changed_meanwhile)?;
    if theirs.key_type == ours.key_type {
        return Ok(theirs);
    }
    let is_new_layout = ours.key_type == KeyType::Module(ModuleType::Bloom)
        && theirs.key_type == KeyType::Module(ModuleType::Native);
    let advice = match is_new_layout {
        true => " (with default-layout redis, the target creates filters that merge with Redis's)",
        false => "",
    };
    let (ours, theirs) = (ours.key_type.name(), escaped(theirs.key_type.name().as_bytes()));
    Err(union::cannot_merge(format_args!("they differ in type: {theirs} and {ours}{advice}")))
}

/// The union lasts as long as either part would have.
fn later(ours: Expiry, theirs: Expiry) -> Expiry {
    ours.zip(theirs).map(|(ours, theirs)| ours.max(theirs))
}

/// Adds the items of `beside` to the key, and removes `beside`.
fn absorb<'a>(
    transaction: Request<'a>,
    command: Command,
    key: &[u8],
    beside: &[u8],
) -> Request<'a> {
    transaction.then(&command.words(key, beside)).then(&[b"UNLINK", beside])
}

/// Gives the key the later expiry, and ends the transaction.
fn conclude<'a>(transaction: Request<'a>, conflict: &Conflict<'_>, theirs: Expiry) -> Request<'a> {
    let key = conflict.key;
    let timed = match later(conflict.expiry, theirs).map(|time| time.to_string()) {
        // GT spares an expiry that has just been put off. NX is for a key that has just expired,
        // and that the union has created again.
        Some(time) => transaction.then(&[b"PEXPIREAT", key, time.as_bytes(), b"GT"]).then(&[
            b"PEXPIREAT",
            key,
            time.as_bytes(),
            b"NX",
        ]),
        None if theirs.is_some() => transaction.then(&[b"PERSIST", key]),
        None => transaction,
    };
    timed.then(&[b"EXEC"])
}

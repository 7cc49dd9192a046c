//! Copies the keys of one SCAN page, the small ones together and the large ones one by one.

use anyhow::Result;

use super::abilities::Abilities;
use super::chunks::{Chunks, Dialect};
use super::report::Report;
use super::server::Server;
use super::slots::is_partial_name;
use super::target::{Outcome, Target, Transfer};
use super::values::{self, Dump, Shape};
use super::{PerKey, Skip, payload, per_key};

pub(super) struct Copier<'a> {
    pub(super) source: &'a mut Server,
    pub(super) source_abilities: &'a Abilities,
    pub(super) target: &'a mut Target,
    pub(super) report: &'a mut Report,
}

impl Copier<'_> {
    pub(super) fn copy(&mut self, keys: &[&[u8]]) -> Result<()> {
        let (mut small, mut large) = (Vec::new(), Vec::new());
        for (&key, found) in keys.iter().zip(values::shapes(self.source, keys)?) {
            match found.and_then(|found| found.map(|shape| self.admit(key, shape)).transpose()) {
                Ok(Some(shape)) if shape.is_large() => large.push((key, shape)),
                Ok(Some(shape)) => small.push((key, shape)),
                Ok(None) => self.report.record(key, Ok(Outcome::Vanished)),
                Err(skip) => self.report.record(key, Err(skip)),
            }
        }
        for batch in values::batches(&small, |(_, shape)| shape.bytes) {
            self.copy_whole(batch)?;
        }
        for (key, shape) in large {
            self.report.begin_large(key, shape.bytes);
            match per_key(self.copy_chunks(key, &shape))?.transpose() {
                Some(outcome) => self.report.record(key, outcome),
                None => self.copy_whole(&[(key, shape)])?,
            }
            self.report.end_large();
        }
        Ok(())
    }

    fn admit(&self, key: &[u8], shape: Shape) -> PerKey<Shape> {
        if is_partial_name(key) {
            return Err(Skip::new("it is part of an unfinished transfer to the source".into()));
        }
        self.target.require_type(&shape.key_type).map(|()| shape)
    }

    fn copy_whole(&mut self, batch: &[(&[u8], Shape)]) -> Result<()> {
        let keys: Vec<_> = batch.iter().map(|(key, _)| *key).collect();
        let mut transfers = Vec::new();
        for ((key, shape), found) in batch.iter().zip(values::dumps(self.source, &keys)?) {
            let transfer = |Dump { payload, expiry }| {
                let payload = payload::portable(payload, &shape.key_type)?;
                Ok(Transfer { key, shape: shape.clone(), dump: Dump { payload, expiry } })
            };
            match found.and_then(|found| found.map(transfer).transpose()) {
                Ok(Some(transfer)) => transfers.push(transfer),
                Ok(None) => self.report.record(key, Ok(Outcome::Vanished)),
                Err(skip) => self.report.record(key, Err(skip)),
            }
        }
        for (transfer, outcome) in transfers.iter().zip(self.target.store(&transfers)?) {
            self.report.record(transfer.key, outcome);
        }
        Ok(())
    }

    /// `None` if the key must go whole.
    fn copy_chunks(&mut self, key: &[u8], shape: &Shape) -> Result<Option<Outcome>> {
        let spoken = Dialect::of(&shape.key_type, self.source_abilities);
        let Some(dialect) = self.target.dialect(shape).filter(|dialect| spoken == Some(*dialect))
        else {
            return Ok(None);
        };
        let Some(expiry) = values::expiry(self.source, key)? else {
            return Ok(Some(Outcome::Vanished));
        };
        self.target.store_chunks(key, shape, &mut Chunks::Key(self.source, key, dialect), expiry)
    }
}

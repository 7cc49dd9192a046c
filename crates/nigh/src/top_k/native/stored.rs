//! The native Top-K in a sketch file.

use super::table::Table;
use super::{MAX_TOTAL, TopK};
use crate::codec::Body;
use crate::codec::{Reader, Writer};
use crate::error::require_valid;
use crate::state::State;
use crate::{Error, Parameter, Result};

/// A counter's mark, count, missed weight and item length.
const COUNTER_BYTES: u64 = 1 + 8 + 8 + 8;
const INCONSISTENT: &str = "a Top-K's counts contradict each other";

impl Body for TopK {
    fn write_body(&self, out: &mut Writer<'_>) {
        out.u32(self.k());
        out.u32(self.counters());
        out.u64(self.total);
        out.u64(self.table.floor());
        out.u32(self.table.counters().len() as u32);
        for counter in self.table.counters() {
            out.u8(counter.leads().into());
            out.u64(counter.count());
            out.u64(counter.missed);
            out.bytes(self.table.item(counter));
        }
    }

    fn read_body(input: &mut Reader<'_>) -> Result<Self> {
        let (k, limit) = (input.u32()?, input.u32()?);
        let Self { mut table, .. } = Self::with_counters(k, limit)
            .map_err(|_| Error::corrupt("a Top-K's k or number of counters is out of range"))?;
        let (total, floor, len) = (input.u64()?, input.u64()?, input.u32()?);
        require_valid(len <= limit && total <= MAX_TOTAL && floor <= total, INCONSISTENT)?;
        let distinct = table.restore(floor, input.bounded(len.into(), COUNTER_BYTES)?, || {
            let (leads, count, missed) = (input.u8()?, input.u64()?, input.u64()?);
            let in_range = leads <= 1 && (1..=total).contains(&count) && missed <= floor;
            require_valid(in_range, INCONSISTENT)?;
            Ok((input.bytes()?, count, missed, leads == 1))
        })?;
        require_valid(distinct, "a Top-K has two counters for one item")?;
        require_valid(has_its_leaders(&table) && accounts_for(&table, 1, total), INCONSISTENT)?;
        Ok(Self { total, table })
    }

    fn heap_bytes(&self) -> usize {
        self.table.heap_bytes()
    }

    fn state(&self) -> State {
        let parameters = vec![
            ("k", Parameter::Integer(self.k().into())),
            ("counters", Parameter::Integer(self.counters().into())),
            ("unlisted-bound", Parameter::Integer(self.unlisted_bound())),
        ];
        let error = self.error_bound() as f64 / self.total.max(1) as f64;
        State { items: Some(self.total), fill: None, error: Some(error), parameters }
    }

    fn is_extended(&self) -> bool {
        self.table.is_imported
    }

    fn read_extension(&mut self, _: &mut Reader<'_>) -> Result<()> {
        self.table.is_imported = true;
        Ok(())
    }

    fn check_unextended(&self) -> Result<()> {
        require_valid(accounts_for(&self.table, self.counters() / 2, self.total), INCONSISTENT)
    }
}

/// The module's sum, with the floor so many times. It also keeps every later sum within the total.
fn accounts_for(table: &Table, floors: u32, total: u64) -> bool {
    let floor = table.floor();
    let above = table.counters().iter().map(|it| u128::from(it.high().saturating_sub(floor)));
    above.sum::<u128>() + u128::from(floor) * u128::from(floors) <= total.into()
}

fn has_its_leaders(table: &Table) -> bool {
    let bar = table.leaders().map(|leader| leader.count()).min().unwrap_or(0);
    table.leaders().count() == table.k().min(table.counters().len())
        && !table.counters().iter().any(|counter| counter.follows_above(bar))
}

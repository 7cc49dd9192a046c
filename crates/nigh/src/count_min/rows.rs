//! What a layout supplies, and the batch steps that both get for it.

use smallvec::SmallVec;

use super::columns::Columns;
use super::table::{Counter, Table};
use crate::Parameter::{Integer, Real};
use crate::Result;
use crate::batch::{answer_runs, in_turn};
use crate::hash::RUN;
use crate::state::State;

type Key<'a, R> = <<R as Rows>::Columns as Columns>::Key<'a>;

pub(super) trait Rows: Sized {
    type Counter: Counter;
    type Columns: Columns;
    /// The width times the error.
    const WIDTH_FACTOR: f64;

    fn table(&self) -> &Table<Self::Counter>;
    fn table_mut(&mut self) -> &mut Table<Self::Counter>;
    fn columns(&self) -> Self::Columns;
    /// A sketch like this one, with other counts.
    fn with_table(&self, table: Table<Self::Counter>) -> Self;
    /// Refuses a sketch that puts items elsewhere.
    fn require_like(&self, other: &Self) -> Result<()>;

    /// Whether each counter is the sum of its items' weights, so that a part can be taken away.
    fn can_subtract(&self) -> bool {
        true
    }

    /// Gives the item's new count.
    #[inline]
    fn add(&mut self, key: Key<'_, Self>, weight: u64) -> u64 {
        let columns = self.columns();
        self.table_mut().add(columns, key, weight, &mut [])
    }

    fn share_of_error(&self) -> f64 {
        Self::WIDTH_FACTOR / self.table().width() as f64
    }

    fn chance_of_failure(&self) -> f64 {
        libm::pow(Self::WIDTH_FACTOR, -(self.table().depth() as f64))
    }

    #[inline]
    fn weighted_runs<T: AsRef<[u8]>>(
        &mut self,
        items: &[(T, u64)],
        mut work: impl FnMut(&mut Self, &[Key<'_, Self>], &[u64]),
    ) {
        let mut weights = SmallVec::<[u64; RUN]>::new();
        self.columns().runs(
            items,
            |(item, _)| item.as_ref(),
            |run, keys| {
                weights.clear();
                weights.extend(run.iter().map(|(_, weight)| *weight));
                work(self, keys, &weights)
            },
        );
    }

    #[inline]
    fn add_each(&mut self, run: &[Key<'_, Self>], weights: &[u64], each: impl FnMut(u64)) {
        answer_runs(run, |keys, counts| self.add_run(keys, weights, Some(counts)), in_turn(each));
    }

    fn add_run(&mut self, keys: &[Key<'_, Self>], weights: &[u64], counts: Option<&mut [u64]>) {
        let columns = self.columns();
        self.table_mut().add_run(columns, keys, weights, counts, &mut []);
    }

    fn count_run(&self, keys: &[Key<'_, Self>], counts: &mut [u64]) {
        self.table().count_run(self.columns(), keys, counts);
    }

    fn shared_state(&self) -> State {
        let table = self.table();
        State {
            items: Some(table.total()),
            fill: None,
            error: Some(self.share_of_error()),
            parameters: vec![
                ("width", Integer(table.width() as u64)),
                ("depth", Integer(table.depth() as u64)),
                ("probability", Real(self.chance_of_failure())),
            ],
        }
    }
}

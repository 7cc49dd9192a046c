//! A sketch of any kind. Each Python class takes those of its methods that suit its kind.

mod questions;
pub(crate) mod single;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use nigh::host::Rows;
use nigh::{HyperLogLog, Kind, Sketch};
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use crate::error::{Result, wrong_type, wrong_value};
use crate::feed::Feed;
use crate::objects::{self, with_item};

/// No Python code runs while the lock is held, and a thread that waits for it lets others run.
#[pyclass(subclass, frozen, weakref, module = "nigh._native")]
pub(crate) struct Core(Mutex<Sketch>);

impl From<Sketch> for Core {
    fn from(sketch: Sketch) -> Self {
        Self(Mutex::new(sketch))
    }
}

pub(crate) fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Locks two different values in an order that every thread agrees on.
pub(crate) fn both<'a, T>(
    ours: &'a Mutex<T>,
    theirs: &'a Mutex<T>,
) -> (MutexGuard<'a, T>, MutexGuard<'a, T>) {
    if std::ptr::from_ref(ours) < std::ptr::from_ref(theirs) {
        (locked(ours), locked(theirs))
    } else {
        let theirs = locked(theirs);
        (locked(ours), theirs)
    }
}

pub(crate) fn unsuited<T>(sketch: &Sketch) -> Result<T> {
    wrong_type(format!("a {} {} sketch cannot do that", sketch.layout(), sketch.kind()))
}

impl Core {
    #[inline(always)]
    pub(crate) fn lock(&self, py: Python<'_>) -> MutexGuard<'_, Sketch> {
        self.0.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    /// For work that may take long.
    fn detached<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut Sketch) -> T + Send) -> T {
        py.detach(|| work(&mut locked(&self.0)))
    }

    fn with_other<T: Send>(
        &self,
        py: Python<'_>,
        other: &Self,
        work: impl FnOnce(&mut Sketch, &Sketch) -> Result<T> + Send,
    ) -> Result<T> {
        py.detach(|| {
            if std::ptr::eq(self, other) {
                let mut ours = locked(&self.0);
                return ours
                    .try_clone()
                    .map_err(Into::into)
                    .and_then(|copy| work(&mut ours, &copy));
            }
            let (mut ours, theirs) = both(&self.0, &other.0);
            work(&mut ours, &theirs)
        })
    }

    fn feed<'py>(&self, values: &Bound<'py, PyAny>) -> Result<Feed<'py>> {
        let is_numeric = self.lock(values.py()).answering_kind() == Kind::TDigest;
        Feed::new(values, is_numeric)
    }
}

fn span(last: Option<u64>) -> Option<Duration> {
    last.map(Duration::from_millis)
}

#[pymethods]
impl Core {
    /// A subclass's `__init__` puts its own sketch in place of this one.
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn new(_arguments: &Bound<'_, PyTuple>, _keywords: Option<&Bound<'_, PyDict>>) -> Self {
        Sketch::from(HyperLogLog::default()).into()
    }

    fn _swap(&self, py: Python<'_>, other: &Self) {
        let theirs = std::mem::replace(&mut *other.lock(py), HyperLogLog::default().into());
        let ours = std::mem::replace(&mut *self.lock(py), theirs);
        *other.lock(py) = ours;
    }

    fn _copy(&self, py: Python<'_>) -> Result<Self> {
        Ok(self.detached(py, |sketch| sketch.try_clone())?.into())
    }

    fn _to_bytes<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.detached(py, |sketch| sketch.to_bytes()))
    }

    fn _equals(&self, py: Python<'_>, other: &Self) -> Result<bool> {
        self.with_other(py, other, |ours, theirs| Ok(ours == theirs))
    }

    fn _combine(&self, py: Python<'_>, other: &Self, operator: char) -> Result<()> {
        self.with_other(py, other, |ours, theirs| {
            Ok(match operator {
                '|' => ours.merge(theirs),
                '&' => ours.intersect(theirs),
                _ => ours.subtract(theirs),
            }?)
        })
    }

    fn _type(&self, py: Python<'_>) -> (&'static str, &'static str, usize) {
        let sketch = self.lock(py);
        (sketch.kind().name(), sketch.layout().name(), sketch.memory_bytes())
    }

    fn _add_row(
        &self,
        py: Python<'_>,
        value: &Bound<'_, PyAny>,
        weight: &Bound<'_, PyAny>,
        time: u64,
    ) -> Result<()> {
        let Some(weight) = objects::whole(weight)? else { return Ok(()) };
        let weights = &[weight][..usize::from(weight != 1)];
        let add = |rows: Rows<'_>| self.lock(py).add_rows(time, rows);
        let is_numeric = self.lock(py).answering_kind() == Kind::TDigest;
        let added = match is_numeric {
            true => {
                objects::number(value)?.map(|it| add(Rows { numbers: &[it], weights, items: &[] }))
            }
            false => with_item(value, |it| add(Rows { items: &[it], weights, numbers: &[] }))?,
        };
        Ok(added.unwrap_or(Ok(()))?)
    }

    #[pyo3(signature = (values, weights=None, time=None))]
    fn _update<'py>(
        &self,
        values: &Bound<'py, PyAny>,
        weights: Option<&Bound<'py, PyAny>>,
        time: Option<&Bound<'py, PyAny>>,
    ) -> Result<()> {
        self.feed(values)?.with(weights, time, &[])?.run(|batch| {
            let mut sketch = locked(&self.0);
            Ok(batch.stretches().try_for_each(|(time, _, rows)| sketch.add_rows(time, rows))?)
        })
    }

    #[pyo3(signature = (items, time=None))]
    fn _add_many<'py>(
        &self,
        items: &Bound<'py, PyAny>,
        time: Option<&Bound<'py, PyAny>>,
    ) -> Result<Vec<u8>> {
        let mut all = Vec::new();
        self.feed(items)?.with(None, time, &[])?.run(|batch| {
            let (mut sketch, mut new) = (locked(&self.0), Vec::new());
            for (time, _, Rows { items, .. }) in batch.stretches() {
                let each = |is_new: bool| new.push(u8::from(is_new));
                match &mut *sketch {
                    Sketch::Bloom(filter) => filter.insert_each(items, each),
                    Sketch::ScalableBloom(filter) => filter.insert_each(items, each)?,
                    Sketch::RedisBloom(filter) => filter.insert_each(items, each)?,
                    Sketch::RecentFilter(filter) => filter.insert_each(time, items, each)?,
                    other => return unsuited(other),
                }
            }
            batch.answer(new, &mut all);
            Ok(())
        })?;
        Ok(all)
    }

    fn _remove(&self, py: Python<'_>, item: &Bound<'_, PyAny>) -> Result<bool> {
        let remove = |item: &[u8]| match &mut *self.lock(py) {
            Sketch::CountingBloom(filter) => Ok(filter.remove(item)),
            Sketch::Cuckoo(filter) => Ok(filter.remove(item)),
            Sketch::RedisCuckoo(filter) => Ok(filter.remove(item)),
            other => unsuited(other),
        };
        with_item(item, remove)?.unwrap_or(Ok(false))
    }

    fn _advance(&self, py: Python<'_>, time: u64) -> Result<()> {
        Ok(self.detached(py, |sketch| sketch.advance(time, 0))?)
    }

    #[pyo3(signature = (items, time=0, last=None))]
    fn _contains_many(
        &self,
        items: &Bound<'_, PyAny>,
        time: u64,
        last: Option<u64>,
    ) -> Result<Vec<u8>> {
        self.answers(items, |sketch, items| {
            Ok(questions::contains(sketch, items, time, span(last))?
                .into_iter()
                .map(u8::from)
                .collect())
        })
    }

    #[pyo3(signature = (items, time=0, last=None))]
    fn _count_many(
        &self,
        items: &Bound<'_, PyAny>,
        time: u64,
        last: Option<u64>,
    ) -> Result<Vec<u8>> {
        let counts = self
            .answers(items, |sketch, items| questions::counts(sketch, items, time, span(last)))?;
        Ok(counts.into_iter().flat_map(u64::to_ne_bytes).collect())
    }

    /// The values, and a byte for each that tells whether there is one.
    fn _get_many(&self, items: &Bound<'_, PyAny>) -> Result<(Vec<u8>, Vec<u8>)> {
        let values = self.answers(items, |sketch, items| match sketch {
            Sketch::Bloomier(map) => Ok(map.get_many(items)),
            other => unsuited(other),
        })?;
        let bytes = values.iter().flat_map(|value| value.unwrap_or(0).to_ne_bytes());
        Ok((bytes.collect(), values.iter().map(|value| value.is_some().into()).collect()))
    }

    fn _merged(&self, py: Python<'_>, time: u64, last: Option<u64>) -> Result<Self> {
        self.detached(py, |sketch| match sketch {
            Sketch::Windowed(ring) => Ok(ring.merged_within(time, span(last))?.into()),
            other => unsuited(other),
        })
    }

    fn _info<'py>(&self, py: Python<'py>) -> Result<Bound<'py, PyDict>> {
        Ok(questions::described(py, self.detached(py, |sketch| sketch.summary()))?)
    }

    /// That of the items which it shares with the others, if there are any.
    fn _cardinality(&self, py: Python<'_>, others: Vec<Py<Self>>) -> Result<(u64, u64, u64)> {
        let others = others
            .iter()
            .map(|other| other.get().lock(py).try_clone())
            .collect::<nigh::Result<Vec<_>>>()?;
        questions::cardinality(&self.lock(py), &others).map(|it| (it.estimate, it.low, it.high))
    }

    fn _jaccard(&self, py: Python<'_>, other: &Self) -> Result<(f64, f64, f64)> {
        self.with_other(py, other, |ours, theirs| match (ours, theirs) {
            (Sketch::Theta(ours), Sketch::Theta(theirs)) => {
                Ok(ours.jaccard(theirs)).map(|it| (it.estimate, it.low, it.high))
            }
            _ => wrong_type("both must be Theta sketches"),
        })
    }

    fn _to_datasketches(&self, py: Python<'_>) -> Result<Vec<u8>> {
        self.detached(py, |sketch| {
            if let Sketch::Theta(it) = sketch { Ok(it.to_datasketches()) } else { unsuited(sketch) }
        })
    }

    fn _top(&self, py: Python<'_>) -> Result<Vec<questions::Ranked>> {
        questions::top(&self.lock(py))
    }

    /// Quantiles, or with `inverse` the shares of the values below those given.
    fn _quantiles(
        &self,
        py: Python<'_>,
        arguments: Vec<f64>,
        inverse: bool,
    ) -> Result<Vec<Option<f64>>> {
        if let Some(wrong) =
            arguments.iter().find(|it| it.is_nan() || !(inverse || (0.0..=1.0).contains(*it)))
        {
            return wrong_value(format!(
                "{wrong} is no {}",
                if inverse { "value" } else { "quantile from 0 to 1" }
            ));
        }
        self.detached(py, |sketch| questions::quantiles(sketch, &arguments, inverse))
    }

    fn _trimmed_mean(&self, py: Python<'_>, low: f64, high: f64) -> Result<Option<f64>> {
        questions::trimmed_mean(&self.lock(py), low, high)
    }
}

impl Core {
    fn answers<T: Copy + Default + Send>(
        &self,
        items: &Bound<'_, PyAny>,
        ask: impl Fn(&Sketch, &[&[u8]]) -> Result<Vec<T>> + Sync,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        let answer = |batch: &crate::feed::Batch<'_>| {
            ask(&locked(&self.0), batch.rows.items).map(|it| batch.answer(it, &mut all))
        };
        Feed::new(items, false)?.run(answer).map(|()| all)
    }
}

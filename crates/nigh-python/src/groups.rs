//! A sketch for each key.

use std::sync::Mutex;

use nigh::{Groups, Kind};
use pyo3::prelude::*;

use crate::error::Result;
use crate::feed::Feed;
use crate::objects::with_item;
use crate::sketch::{Core, both, locked};

#[pyclass(frozen, module = "nigh._native")]
pub(crate) struct GroupsCore(Mutex<Groups>);

impl From<Groups> for GroupsCore {
    fn from(groups: Groups) -> Self {
        Self(Mutex::new(groups))
    }
}

impl GroupsCore {
    fn detached<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut Groups) -> T + Send) -> T {
        py.detach(|| work(&mut locked(&self.0)))
    }
}

#[pymethods]
impl GroupsCore {
    #[new]
    fn new(py: Python<'_>, columns: Vec<String>, empty: &Core) -> Result<Self> {
        Ok(Groups::new(columns, empty.lock(py).try_clone()?).into())
    }

    fn update<'py>(
        &self,
        keys: Vec<Bound<'py, PyAny>>,
        values: &Bound<'py, PyAny>,
        weights: Option<&Bound<'py, PyAny>>,
        time: &Bound<'py, PyAny>,
    ) -> Result<()> {
        let is_numeric =
            self.detached(values.py(), |it| it.template().answering_kind() == Kind::TDigest);
        Feed::new(values, is_numeric)?.with(weights, Some(time), &keys)?.run(|batch| {
            let mut groups = locked(&self.0);
            Ok(batch
                .stretches()
                .try_for_each(|(time, key, rows)| groups.entry(key).add_rows(time, rows))?)
        })
    }

    fn columns(&self, py: Python<'_>) -> Vec<String> {
        self.detached(py, |groups| groups.columns().into())
    }

    fn count(&self, py: Python<'_>) -> usize {
        self.detached(py, |groups| groups.len())
    }

    /// The cells of each.
    fn keys(&self, py: Python<'_>) -> Vec<Vec<Vec<u8>>> {
        self.detached(py, |groups| {
            let cells = |key: &[u8]| {
                if groups.columns().len() > 1 { nigh::items::split(key) } else { vec![key.into()] }
            };
            groups.iter().map(|(key, _)| cells(key)).collect()
        })
    }

    fn get(&self, py: Python<'_>, key: &Bound<'_, PyAny>) -> Result<Option<Core>> {
        let Some(key) = with_item(key, <[u8]>::to_vec)? else { return Ok(None) };
        Ok(self
            .detached(py, |groups| groups.get(&key).map(|it| it.try_clone()).transpose())?
            .map(Core::from))
    }

    fn copy(&self, py: Python<'_>) -> Self {
        self.detached(py, |groups| groups.clone()).into()
    }

    fn merge(&self, py: Python<'_>, other: &Self) -> Result<()> {
        if std::ptr::eq(self, other) {
            return self.merge(py, &self.copy(py));
        }
        let merge = || {
            let (mut ours, theirs) = both(&self.0, &other.0);
            ours.merge(&theirs)
        };
        Ok(py.detach(merge)?)
    }

    fn to_bytes(&self, py: Python<'_>) -> Vec<u8> {
        self.detached(py, |groups| groups.to_bytes())
    }
}

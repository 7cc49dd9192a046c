//! New sketches: from parameters, from a mapping, and from bytes.

use std::time::Duration;

use nigh::host::ExhaustiveKind as K;
use nigh::{
    Bloom, Bloomier, CountMin, CountingBloom, Cuckoo, DEFAULT_SEED, Groups, HyperLogLog, Kind,
    RecentFilter, ScalableBloom, Sketch, TDigest, Theta, TopK, Window, Windowed, redis,
};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{Result, wrong_value};
use crate::feed::Feed;
use crate::groups::GroupsCore;
use crate::objects;
use crate::sketch::Core;

/// Keyword arguments, of which `None` is the same as none.
struct Given<'a, 'py>(&'a Bound<'py, PyDict>);

impl<'py> Given<'_, 'py> {
    fn get<T>(
        &self,
        name: &str,
        read: fn(&Bound<'py, PyAny>) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        self.0.get_item(name)?.map_or(Ok(None), |value| read(&value))
    }

    fn real(&self, name: &str) -> Result<Option<f64>> {
        self.get(name, objects::number)
    }

    fn whole<T: TryFrom<u64>>(&self, name: &str) -> Result<Option<T>> {
        let narrowed = |value: u64| {
            value.try_into().or_else(|_| wrong_value(format!("{name} cannot be {value}")))
        };
        self.get(name, objects::whole)?.map(narrowed).transpose()
    }

    fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.get(name, |value| Ok(Some(value.is_truthy()?)))?.unwrap_or(false))
    }

    fn window(&self) -> Result<Window> {
        let span = Duration::from_millis(self.whole("span")?.unwrap_or(0));
        Ok(Window::with_panes(span, self.whole("panes")?.unwrap_or(0))?)
    }
}

#[pyfunction]
#[pyo3(signature = (kind, layout, /, **parameters))]
pub(crate) fn create(
    py: Python<'_>,
    kind: &str,
    layout: &str,
    parameters: Option<Bound<'_, PyDict>>,
) -> Result<Core> {
    let parameters = parameters.unwrap_or_else(|| PyDict::new(py));
    match (Kind::ALL.iter().find(|known| known.name() == kind), layout) {
        (Some(kind), "native") => native(*kind, &Given(&parameters)).map(Core::from),
        (Some(kind), "redis") => as_redis(*kind, &Given(&parameters)).map(Core::from),
        _ => wrong_value(format!("the layout is 'native' or 'redis', and not {layout:?}")),
    }
}

fn native(kind: Kind, given: &Given<'_, '_>) -> Result<Sketch> {
    let (capacity, asked) = (given.whole("capacity")?.unwrap_or(0), given.real("error")?);
    let (error, seed) = (asked.unwrap_or(0.01), given.whole("seed")?.unwrap_or(DEFAULT_SEED));
    let k = given.whole("k")?.unwrap_or(0);
    Ok(match kind.exhaustive() {
        K::Bloom => Bloom::new(capacity, error)?.seeded(seed)?.into(),
        K::ScalableBloom => ScalableBloom::new(capacity, error)?.seeded(seed)?.into(),
        K::CountingBloom => CountingBloom::new(capacity, error)?.seeded(seed)?.into(),
        K::Cuckoo if given.flag("grows")? => Cuckoo::growing(capacity, error)?.seeded(seed)?.into(),
        K::Cuckoo => Cuckoo::new(capacity, error)?.seeded(seed)?.into(),
        K::HyperLogLog => HyperLogLog::new(error)?.seeded(seed)?.into(),
        K::Theta => asked.map_or(Ok(Theta::default()), Theta::new)?.into(),
        K::CountMin => {
            let counts =
                CountMin::new(error, given.real("probability")?.unwrap_or(0.0))?.seeded(seed)?;
            if given.flag("conservative")? { counts.conservative()? } else { counts }.into()
        }
        K::TopK => asked.map_or_else(|| TopK::with_k(k), |error| TopK::new(k, error))?.into(),
        K::TDigest => digest(given)?.into(),
        K::RecentFilter => {
            let filter = RecentFilter::new(capacity, error, given.window()?)?.seeded(seed)?;
            if given.flag("refresh")? { filter } else { filter.without_refresh() }.into()
        }
        K::Bloomier | K::Windowed => return wrong_value(format!("a {kind} has its own function")),
    })
}

fn digest(given: &Given<'_, '_>) -> Result<TDigest> {
    Ok(match (given.real("error")?, given.whole("compression")?) {
        (None, None) => TDigest::default(),
        (Some(error), None) => TDigest::new(error)?,
        (None, Some(compression)) => TDigest::with_compression(compression)?,
        (Some(_), Some(_)) => {
            return wrong_value("give the error or the compression, and not both");
        }
    })
}

fn as_redis(kind: Kind, given: &Given<'_, '_>) -> Result<Sketch> {
    let (capacity, asked) = (given.whole("capacity")?.unwrap_or(0), given.real("error")?);
    if given.whole::<u64>("seed")?.is_some() || given.flag("conservative")? {
        return wrong_value("the Redis layout has no seed, and no conservative update");
    }
    if asked.is_some() && matches!(kind, Kind::Cuckoo | Kind::HyperLogLog | Kind::TopK) {
        return wrong_value(format!("a {kind} of the Redis layout cannot be sized by its error"));
    }
    let error = asked.unwrap_or(0.01);
    Ok(match kind.exhaustive() {
        K::Bloom | K::ScalableBloom => redis::Bloom::new(capacity, error)?.into(),
        K::Cuckoo => redis::Cuckoo::new(capacity)?.into(),
        K::HyperLogLog => redis::HyperLogLog::new().into(),
        K::CountMin => {
            redis::CountMin::new(error, given.real("probability")?.unwrap_or(0.0))?.into()
        }
        K::TopK => redis::TopK::as_accurate_as_native(given.whole("k")?.unwrap_or(0))?.into(),
        K::TDigest => redis::TDigest::with_compression(digest(given)?.compression())?.into(),
        K::CountingBloom | K::Bloomier | K::Theta | K::Windowed | K::RecentFilter => {
            return wrong_value(format!("Redis has no {kind}"));
        }
    })
}

#[pyfunction]
#[pyo3(signature = (pane, /, **parameters))]
pub(crate) fn windowed(
    py: Python<'_>,
    pane: &Core,
    parameters: Option<Bound<'_, PyDict>>,
) -> Result<Core> {
    let window = Given(&parameters.unwrap_or_else(|| PyDict::new(py))).window()?;
    let pane = pane.lock(py).try_clone()?;
    Ok(Sketch::from(Windowed::new(pane, window)?).into())
}

#[pyfunction]
pub(crate) fn bloomier(
    items: &Bound<'_, PyAny>,
    values: Option<&Bound<'_, PyAny>>,
    error: f64,
) -> Result<Core> {
    let (mut bytes, mut ends, mut numbers) = (Vec::new(), vec![0], Vec::new());
    Feed::new(items, false)?.with(values, None, &[])?.run(|batch| {
        for item in batch.rows.items {
            bytes.extend_from_slice(item);
            ends.push(bytes.len());
        }
        numbers.extend_from_slice(batch.rows.weights);
        Ok(())
    })?;
    let (all, has_values) = (nigh::items::packed(&bytes, &ends)?, values.is_some());
    let map = items.py().detach(|| match has_values {
        true => Bloomier::new(&Vec::from_iter(all.zip(numbers)), error),
        false => Bloomier::from_items_iter(all, error),
    });
    Ok(Sketch::from(map?).into())
}

/// A sketch, or groups.
#[pyfunction]
pub(crate) fn decode(
    py: Python<'_>,
    data: &[u8],
    max_bytes: &Bound<'_, PyAny>,
) -> Result<Py<PyAny>> {
    fn within<T>(limit: Option<u64>, decode: impl FnOnce() -> T) -> T {
        match limit {
            Some(bytes) => nigh::with_memory_budget(bytes.try_into().unwrap_or(usize::MAX), decode),
            None => decode(),
        }
    }
    let limit = objects::whole(max_bytes)?;
    Ok(match Groups::is_file(data) {
        true => GroupsCore::from(py.detach(|| within(limit, || Groups::from_bytes(data)))?)
            .into_py_any(py),
        false => {
            Core::from(py.detach(|| within(limit, || Sketch::from_bytes(data)))?).into_py_any(py)
        }
    }?)
}

#[pyfunction]
pub(crate) fn decode_datasketches(image: &[u8]) -> Result<Core> {
    Ok(Sketch::from(Theta::from_datasketches(image)?).into())
}

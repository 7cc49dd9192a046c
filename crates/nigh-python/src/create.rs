//! New sketches: from parameters, from a mapping, and from bytes.

use std::time::Duration;

use nigh::{
    Clock, Contents, Groups, Kind, Layout, Sketch, Spec, Window, Windowed, with_memory_budget,
};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::{Result, wrong_value};
use crate::feed::Table;
use crate::objects;
use crate::sketch::Core;

type Given<'a, 'py> = Option<&'a Bound<'py, PyAny>>;

fn whole<T: TryFrom<u64>>(given: Given<'_, '_>) -> Result<Option<T>> {
    let narrowed =
        |value: u64| value.try_into().or_else(|_| wrong_value(format!("{value} is too large")));
    given.map_or(Ok(None), objects::whole)?.map(narrowed).transpose()
}

/// A window's span in milliseconds, its panes and its clock.
type Chosen<'py> = (u64, Option<Bound<'py, PyAny>>, String);

pub(crate) fn clock(name: &str) -> Result<Clock> {
    let named = [Clock::Server, Clock::Event].into_iter().find(|it| it.name() == name);
    named.map_or_else(
        || wrong_value(format!("the clock is 'server' or 'event', and not {name:?}")),
        Ok,
    )
}

fn window((span, panes, clock_name): Chosen<'_>) -> Result<Window> {
    let (span, clock) = (Duration::from_millis(span), clock(&clock_name)?);
    Ok(whole(panes.as_ref())?
        .map_or_else(|| Window::new(span), |panes| Window::with_panes(span, panes))?
        .with_clock(clock))
}

/// Of the keyword arguments, `None` is the same as none.
#[pyfunction]
pub(crate) fn create(kind: &str, settings: &Bound<'_, PyDict>) -> Result<Core> {
    let given = |name: &str| settings.get_item(name).ok().flatten().filter(|it| !it.is_none());
    let real = |name| given(name).map_or(Ok(None), |it| objects::number(&it, None));
    let flag = |name, usual| given(name).map_or(Ok(usual), |it| it.is_truthy());
    let layout = given("layout").map_or(Ok(Layout::Native), |it| it.to_string().parse())?;
    let window = given("window").map(|it| window(it.extract()?)).transpose()?;
    let spec = Spec::new(kind.parse()?).layout(layout).window(window).error(real("error")?);
    let spec = (spec.probability(real("probability")?).k(whole(given("k").as_ref())?))
        .capacity(whole(given("capacity").as_ref())?)
        .compression(whole(given("compression").as_ref())?)
        .precision(whole(given("precision").as_ref())?)
        .items(given("items").map(|it| it.to_string().parse()).transpose()?)
        .seed(whole(given("seed").as_ref())?)
        .conservative(flag("conservative", false)?);
    Ok(spec.grows(flag("grows", false)?).refresh(flag("refresh", true)?).build()?.into())
}

#[pyfunction]
pub(crate) fn windowed(py: Python<'_>, pane: &Core, chosen: Chosen<'_>) -> Result<Core> {
    let pane = pane.at_length(py, |it| Ok(it.try_clone()?))?;
    Ok(Sketch::from(Windowed::new(pane, window(chosen)?)?).into())
}

#[pyfunction]
pub(crate) fn bloomier<'py>(
    items: &Bound<'py, PyAny>,
    values: Given<'_, 'py>,
    error: Option<f64>,
    seed: Given<'_, '_>,
) -> Result<Core> {
    let mut all = Spec::new(Kind::Bloomier).error(error).seed(whole(seed)?).collector()?;
    Table { weights: values, ..Table::of_items(items) }
        .read(|_, run, _| run.feed(None, |rows, _| Ok(all.add(rows)?)))?;
    Ok(items.py().detach(|| all.finish())?.into())
}

#[pyfunction]
pub(crate) fn groups(py: Python<'_>, columns: Vec<String>, template: &Core) -> Result<Core> {
    Ok(Groups::new(columns, template.at_length(py, |it| Ok(it.empty_like()?))?).into())
}

#[pyfunction]
pub(crate) fn decode(py: Python<'_>, data: &[u8], max_bytes: Given<'_, '_>) -> Result<Core> {
    let (limit, decode) = (whole(max_bytes)?, || Contents::from_bytes(data));
    Ok(py.detach(|| limit.map_or_else(decode, |bytes| with_memory_budget(bytes, decode)))?.into())
}

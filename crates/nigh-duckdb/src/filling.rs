//! The aggregates that fill a sketch with a column's values.
//!
//! The C API shows an aggregate its settings only as columns of its rows. So they are read from each
//! vector, and each group remembers its own.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use nigh::{ItemRule, Kind, Spec};

use crate::Result;
use crate::api::{Aggregate, Declared, States, Value, Vector};
use crate::group::{Group, Plan};
use crate::settings::{self, NOT_CONSTANT, Setting};
use crate::values::{self, Picks};

thread_local! {
    /// The plans that this thread has made, while any group has them.
    static PLANS: RefCell<Vec<Weak<Plan>>> = const { RefCell::new(Vec::new()) };
}

pub(crate) struct Filling {
    by_place: &'static [&'static str],
    /// Only the overload without settings has one.
    default_plan: Option<Plan>,
    kind: Kind,
}

#[derive(Default)]
pub(crate) struct State {
    /// It has one if it has seen a row with settings.
    plan: Option<Arc<Plan>>,
    group: Group,
}

impl Filling {
    /// The overloads of one function, with their parameters.
    pub(crate) fn overloads(
        kind: Kind,
        by_place: &'static [&'static str],
    ) -> Result<Vec<(Vec<Declared>, Self)>> {
        // A struct may follow the settings that go by their place.
        let overload = |settings: usize| {
            let default_plan = (settings == 0).then(|| Plan::new(Spec::new(kind))).transpose()?;
            Ok((vec![Declared::Any; 1 + settings], Self { by_place, default_plan, kind }))
        };
        (0..=by_place.len() + 1).map(overload).collect()
    }

    fn plan_of(&self, settings: &[Vector<'_>]) -> Result<Arc<Plan>> {
        let mut spec = Spec::new(self.kind);
        settings::for_each(settings, self.by_place, |it| with(spec, &it).map(|it| spec = it))?;
        PLANS.with_borrow_mut(|plans| {
            if let Some(plan) = plans.iter().filter_map(Weak::upgrade).find(|it| it.spec == spec) {
                return Ok(plan);
            }
            let plan = Arc::new(Plan::new(spec)?);
            plans.retain(|plan| plan.strong_count() > 0);
            plans.push(Arc::downgrade(&plan));
            Ok(plan)
        })
    }
}

fn with(spec: Spec, setting: &Setting<'_>) -> Result<Spec> {
    Ok(match setting.name {
        "error" => spec.error(setting.real()?),
        "capacity" => spec.capacity(setting.whole::<u64>()?),
        "k" => spec.k(setting.whole::<u32>()?),
        "probability" => spec.probability(setting.real()?),
        "compression" => spec.compression(setting.whole::<u32>()?),
        "seed" => spec.seed(setting.whole::<u64>()?),
        "precision" => spec.precision(setting.whole::<u8>()?),
        "items" => spec.items(setting.word::<ItemRule>()?),
        "conservative" => spec.conservative(setting.flag()?),
        // The parts that threads fill must merge, which some sketches of Redis's layout cannot.
        "layout" if matches!(spec.kind(), Kind::HyperLogLog | Kind::Theta) => {
            spec.layout(setting.word()?)
        }
        _ => return setting.unknown(),
    })
}

impl State {
    #[inline]
    fn adopt(&mut self, plan: &Arc<Plan>) -> Result {
        let ours = self.plan.get_or_insert_with(|| plan.clone());
        match Arc::ptr_eq(ours, plan) || ours.spec == plan.spec {
            true => Ok(()),
            false => Err(format!("the settings {NOT_CONSTANT}").into()),
        }
    }
}

impl Aggregate for Filling {
    type State = State;

    fn update(&self, arguments: &[Vector<'_>], states: &mut States<'_, State>) -> Result {
        let (column, is_one_group, mut chosen) = (&arguments[0], states.are_one(), None);
        let plan = match &self.default_plan {
            Some(plan) => plan,
            None => {
                let plan = chosen.insert(self.plan_of(&arguments[1..])?);
                let rows = if is_one_group { 1 } else { column.len() };
                (0..rows).try_for_each(|row| states.of(row).adopt(plan))?;
                &**plan
            }
        };
        let (rows, are_numbers) = (Vec::from_iter(0..column.len()), plan.empty.takes_numbers());
        values::read_all(column, Picks::of(&rows), are_numbers, &mut |values, rows| {
            match is_one_group {
                true => states.of(0).group.add_values(plan, values),
                false => plan.encode(values, |place, words| {
                    states.of(rows[place]).group.add_words(plan, words)
                }),
            }
        })
    }

    #[inline]
    fn combine(&self, source: &State, target: &mut State) -> Result {
        source.plan.iter().try_for_each(|plan| target.adopt(plan))?;
        let plan = self.default_plan.as_ref().or(source.plan.as_deref());
        plan.map_or(Ok(()), |plan| target.group.absorb(plan, &source.group))
    }

    /// Without a row there are no settings, and a sketch of other settings would be wrong.
    fn finish(&self, state: &State) -> Result<Value> {
        let plan = self.default_plan.as_ref().or(state.plan.as_deref());
        plan.map_or(Ok(Value::Null), |plan| Value::string(state.group.to_bytes(plan)?))
    }
}

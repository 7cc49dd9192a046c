//! `--load` with `--by` or `--bucket`: saved groups, merged into fewer.

use anyhow::{Context, Result, anyhow, ensure};
use nigh::Groups;
use nigh_arrow::Zone;

use crate::columns::{Grouping, loosely};
use crate::message::listed;
use crate::time::{self, Period};

/// The groups of only these keys. Saved buckets may be merged into longer ones, on the clocks of `zone`.
pub(crate) fn roll_up(groups: &Groups, grouping: &Grouping, zone: &Zone) -> Result<Groups> {
    let (saved, periods) = (groups.columns(), Grouping::period_of(groups.columns()));
    let names = grouping.names(&|name| saved.iter().any(|it| it == name));
    let places = names.iter().map(|name| place_of(name, saved)).collect::<Result<Vec<_>>>()?;
    let periods = grouping.bucket.map(|longer| {
        let lacking = "its groups have no buckets of time, so --bucket cannot roll them up";
        periods.map(|shorter| (shorter, longer)).context(lacking)
    });
    let (periods, mut columns) = (periods.transpose()?, grouping.columns());
    columns.truncate(periods.is_some().into());
    columns.extend(places.iter().map(|place| saved[*place].clone()));
    groups.regroup(columns, |cells| {
        let bucket = periods.map(|periods| widened(&cells[0], periods, zone)).transpose()?;
        Ok(bucket.into_iter().chain(places.iter().map(|place| cells[*place].clone())).collect())
    })
}

fn place_of(name: &str, saved: &[String]) -> Result<usize> {
    let is_alike = |it: &String| loosely(it.as_bytes()) == loosely(name.as_bytes());
    let is_clear = saved.iter().filter(|it| is_alike(it)).count() == 1;
    (saved.iter().position(|it| it == name))
        .or_else(|| saved.iter().position(is_alike).filter(|_| is_clear))
        .ok_or_else(|| anyhow!("there is no key {name:?}: the keys are {}", listed(saved)))
}

/// The label of the longer bucket that holds all of this one. A sketch cannot be cut in two.
fn widened(label: &[u8], (shorter, longer): (Period, Period), zone: &Zone) -> Result<Vec<u8>> {
    let shown = String::from_utf8_lossy(label);
    let time = time::of_label(label).with_context(|| format!("{shown:?} is no bucket's time"))?;
    ensure!(
        time::label(time, zone) == shown && shorter.start(time, zone)? == time,
        "the bucket {shown} is not on the clocks of this zone: give the --timezone that it was saved with"
    );
    let start = longer.start(time, zone)?;
    ensure!(
        shorter.next(time, zone) <= longer.next(time, zone),
        "the {shorter} from {shown} lies in more than one bucket of {longer}, and cannot be split"
    );
    Ok(time::label(start, zone).into())
}

//! Finds the keys that only the target has, for `--delete` and `--verify`.

use anyhow::Result;

use super::job::{Job, Route, Source};
use crate::remote::slots::is_partial_name;
use crate::remote::survey::Placement;
use crate::remote::target;
use crate::remote::values::{self, KeyType};

pub(super) fn sweep(source: &mut dyn Source, job: &mut Job<'_>, routes: &[Route]) -> Result<()> {
    let placement = Placement::of(&mut job.target.server)?;
    for &route in routes {
        // Without that database, the target has no keys in it.
        if job.enter(route)?.is_err() {
            continue;
        }
        let Job { pattern, target, report, .. } = job;
        let policy = target.policy;
        target.server.scan(pattern, |server, keys| {
            let (mut lacking, mut extra) = (Vec::new(), Vec::new());
            for (&key, is_missing) in keys.iter().zip(source.lacks(route.from, keys)?) {
                match is_missing {
                    Ok(is_missing) => lacking.extend(is_missing.then_some(key)),
                    Err(skip) => report.record(key, Err(skip)),
                }
            }
            for (&key, found) in lacking.iter().zip(values::types(server, &lacking)?) {
                match found {
                    // No run can have brought it, or one is still loading it.
                    Ok(None | Some(KeyType::Other(_))) => {}
                    Ok(Some(_)) if is_partial_name(key) => {}
                    Ok(Some(_)) => extra.push(key),
                    Err(skip) => report.record(key, Err(skip)),
                }
            }
            for (key, outcome) in extra.iter().zip(target::delete(server, policy, &extra)?) {
                report.record(key, outcome);
            }
            report.flush();
            Ok(())
        })?;
    }
    placement.require_unmoved(&mut job.target.server)
}

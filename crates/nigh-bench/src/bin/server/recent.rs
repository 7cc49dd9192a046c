//! "Seen in the last day?": a filter with a window, beside a Redis key with an expiry for each item.

use anyhow::{Result, ensure};
use nigh_bench::client::encode;
use nigh_bench::items::Shape;
use nigh_bench::race::median;

use crate::throughput::SYNC_WAIT;
use crate::{Options, Started};

const IN_FLIGHT: u64 = 1000;

/// Items for each CPU second, and the bytes by which each made the resident memory grow.
fn measure(
    (server, _folder): Started,
    is_ours: bool,
    shape: Shape,
    items: u64,
) -> Result<[f64; 2]> {
    let (mut client, before) = (server.client()?, server.memory("VmRSS")?);
    if is_ours {
        client.run(&format!("BF.RESERVE seen 0.001 {items} WINDOW 24h"))?;
    }
    let group = |first: u64| {
        let mut group = Vec::new();
        for item in (first..first + IN_FLIGHT).map(|number| shape.item(number)) {
            match is_ours {
                true => encode(&mut group, &["BF.ADD", "seen", &item]),
                false => encode(&mut group, &["SET", &item, "1", "NX", "EX", "86400"]),
            }
        }
        group
    };
    let groups = Vec::from_iter((0..items).step_by(IN_FLIGHT as usize).map(group));
    let (seconds, new) = client.cpu_during(|client| {
        let mut new = 0;
        for group in &groups {
            let replies = client.exchange(group, IN_FLIGHT as usize)?;
            new +=
                replies.iter().filter(|byte| **byte == if is_ours { b'1' } else { b'K' }).count();
        }
        std::thread::sleep(SYNC_WAIT);
        Ok(new as f64)
    })?;
    ensure!(new >= 0.999 * items as f64, "only {new} of {items} items were new");
    Ok([items as f64 / seconds, (server.memory("VmRSS")? - before) / items as f64])
}

pub(crate) fn compare(options: &Options, shape: Shape) -> Result<()> {
    let (setup, items) = (options.setups[0], (5000.0 * options.scale) as u64 * IN_FLIGHT);
    let round = |_| {
        let ours = measure(options.start_ours(setup)?, true, shape, items)?;
        Ok([ours, measure(options.start_rival()?, false, shape, items)?])
    };
    let rounds = (0..options.rounds).map(round).collect::<Result<Vec<_>>>()?;
    let middle =
        |side: usize, figure: usize| median(rounds.iter().map(|round| round[side][figure]));
    let faster = median(rounds.iter().map(|[ours, theirs]| ours[0] / theirs[0]));
    let (ours, theirs) = (middle(0, 0) / 1e6, middle(1, 0) / 1e6);
    println!("Recent\t{shape}\t{setup:?}\tBF.ADD\t{ours:.3} M/s\t{theirs:.3} M/s\t{faster:.2}x");
    let (ours, theirs) = (middle(0, 1), middle(1, 1));
    println!(
        "Recent\t{shape}\t{setup:?}\tan item\t{ours:.2} B\t{theirs:.1} B\t{:.1}x",
        theirs / ours
    );
    Ok(())
}

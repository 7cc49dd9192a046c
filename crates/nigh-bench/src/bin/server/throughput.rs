//! Items for each second of the server's CPU time, under the three loads.

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use nigh_bench::client::Client;
use nigh_bench::race::{median, percentile};
use xxhash_rust::xxh3::Xxh3;

use crate::crowd::Crowd;
use crate::workloads::{CAPACITY, KEY, Source, WORKLOADS, Workload};
use crate::{Options, Part};

const CONNECTIONS: usize = 50;

#[derive(Clone, Copy)]
struct Load {
    items: usize,
    per_command: usize,
    in_flight: usize,
    crowded: bool,
}

struct Sample {
    rate: f64,
    p99: f64,
    /// A hash of the replies, where their order is fixed.
    answers: u64,
}

/// `servers` are ours and the rival.
pub(crate) fn compare(options: &Options, part: Part, servers: [SocketAddr; 2]) -> Result<()> {
    let (items, per_command, in_flight) = match part {
        Part::Batched => (4_000_000, 1000, 16),
        Part::Pipelined => (1_000_000, 1, 1000),
        _ => (100_000, 1, 1),
    };
    let items = (items as f64 * options.scale) as usize;
    let load = Load { items, per_command, in_flight, crowded: part == Part::Concurrent };
    let mut ratios = Vec::new();
    for workload in WORKLOADS.iter().filter(|workload| options.includes(workload.name)) {
        let rounds = race(options, workload, load, servers)?;
        let middle = |figure: &dyn Fn(&[Sample; 2]) -> f64| median(rounds.iter().map(figure));
        let ratio = middle(&|[ours, theirs]| ours.rate / theirs.rate);
        let [ours, theirs] = [0, 1].map(|side| middle(&|round| round[side].rate) / 1e6);
        print!("{part:?}\t{}\t{ours:.3} M/s\t{theirs:.3} M/s\t{ratio:.2}x", workload.name);
        if load.crowded {
            print!(
                "\tp99 {:.0} us\t{:.0} us",
                middle(&|round| round[0].p99),
                middle(&|round| round[1].p99)
            );
        }
        println!();
        ratios.push(ratio);
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    println!("{part:?}\tgeometric mean\t\t\t{mean:.2}x");
    Ok(())
}

fn race(
    options: &Options,
    workload: &Workload,
    load: Load,
    servers: [SocketAddr; 2],
) -> Result<Vec<[Sample; 2]>> {
    let requests =
        workload.items.requests(workload.command, load.items, load.per_command, load.in_flight);
    let mut clients = [Client::connect(servers[0])?, Client::connect(servers[1])?];
    let create =
        |client: &mut Client| client.run_all([format!("DEL {KEY}"), workload.create.into()]);
    if let Some(fill) = workload.fill {
        let filling = Source::Distinct.requests(fill, CAPACITY as usize, 1000, 10);
        for client in &mut clients {
            create(client)?;
            filling.iter().try_for_each(|group| client.exchange(group, 10).map(drop))?;
        }
    }
    let mut rounds = Vec::new();
    for _ in 0..options.rounds {
        let mut sample = |side: usize| {
            if workload.fill.is_none() {
                create(&mut clients[side])?;
            }
            measure(&mut clients[side], servers[side], &requests, load)
        };
        let round = [sample(0)?, sample(1)?];
        let comparable = workload.deterministic && !options.native;
        ensure!(
            !comparable || round[0].answers == round[1].answers,
            "the replies to {} differ",
            workload.name
        );
        rounds.push(round);
    }
    clients.iter_mut().try_for_each(|client| client.run_all([format!("DEL {KEY}")]))?;
    Ok(rounds)
}

fn measure(
    client: &mut Client,
    server: SocketAddr,
    requests: &[Vec<u8>],
    load: Load,
) -> Result<Sample> {
    let items = (requests.len() * load.in_flight * load.per_command) as f64;
    if load.crowded {
        let mut crowd = Crowd::connect(server, CONNECTIONS)?;
        let (seconds, mut latencies) = client.cpu_during(|_| crowd.run(requests))?;
        return Ok(Sample {
            rate: items / seconds,
            p99: percentile(&mut latencies, 0.99),
            answers: 0,
        });
    }
    let mut answers = Xxh3::new();
    let (seconds, ()) = client.cpu_during(|client| {
        requests.iter().try_for_each(|group| {
            client.exchange(group, load.in_flight).map(|replies| answers.update(replies))
        })
    })?;
    Ok(Sample { rate: items / seconds, p99: 0.0, answers: answers.digest() })
}

/// PFCOUNT over 30 dense keys.
pub(crate) fn compare_union(options: &Options, servers: [SocketAddr; 2]) -> Result<()> {
    const CALLS: usize = 2000;
    let keys: Vec<String> = (0..30).map(|day| format!("{KEY}:{day}")).collect();
    let count = format!("PFCOUNT {}", keys.join(" "));
    let mut clients = [Client::connect(servers[0])?, Client::connect(servers[1])?];
    for (day, key) in keys.iter().enumerate() {
        let visitors: Vec<String> =
            (0..20_000).map(|visitor| (day * 5000 + visitor).to_string()).collect();
        clients.iter_mut().try_for_each(|client| {
            client.run_all([format!("PFADD {key} {}", visitors.join(" "))])
        })?;
    }
    ensure!(clients[0].run(&count)? == clients[1].run(&count)?, "the counts differ");
    let mut micros = [Vec::new(), Vec::new()];
    for side in (0..2 * options.rounds).map(|turn| turn % 2) {
        let (seconds, ()) =
            clients[side].cpu_during(|client| client.run_all(vec![count.clone(); CALLS]))?;
        micros[side].push(seconds * 1e6 / CALLS as f64);
    }
    let [ours, theirs] = micros.map(median);
    println!("Union\tPFCOUNT of 30\t{ours:.1} us\t{theirs:.1} us\t{:.2}x", theirs / ours);
    clients.iter_mut().try_for_each(|client| client.run_all([format!("DEL {}", keys.join(" "))]))
}

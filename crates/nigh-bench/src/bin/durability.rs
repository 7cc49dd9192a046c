//! What snapshots, restarts, many keys and many connections cost `nigh serve`.

use std::io::Read;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, ValueEnum};
use nigh_bench::client::{Client, encode};
use nigh_bench::process::{Process, nigh_binary};
use nigh_bench::race::{median, percentile};

/// The capacity at which a 1% Redis-layout Bloom filter takes a megabyte.
const ITEMS_PER_MB: u64 = 725_500;
const ITEMS_PER_COMMAND: u64 = 100;

#[derive(Parser)]
struct Options {
    /// What to measure [default: all]
    parts: Vec<Part>,
    #[arg(long, default_value_t = 1000)]
    megabytes: u64,
    #[arg(long, default_value_t = 5)]
    rounds: usize,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// Snapshot and load, as 1,000 filters
    ManyFilters,
    /// Snapshot and load, as one filter
    OneFilter,
    /// 100,000 keys beside a million
    Keys,
    /// 900 connections beside 9,000
    Connections,
}

fn main() -> Result<()> {
    let options = Options::parse();
    for part in if options.parts.is_empty() { Part::value_variants() } else { &options.parts } {
        match part {
            Part::ManyFilters => snapshot_and_load(&options, 1000)?,
            Part::OneFilter => snapshot_and_load(&options, 1)?,
            Part::Keys => {
                let figures = ["create, CPU s", "save, CPU s", "load, s", "MB"];
                tenfold(&options, "Keys", 100_000, figures, many_keys)?
            }
            Part::Connections => {
                tenfold(&options, "Connections", 900, ["CPU s", "MB"], many_connections)?
            }
        }
    }
    Ok(())
}

fn serve(folder: &Path) -> Result<Process> {
    Process::start(&nigh_binary()?, &["serve", "--dir", "."], folder)
}

fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    work().map(|result| (start.elapsed().as_secs_f64(), result))
}

/// Adds new items to each filter in turn, as fast as replies allow.
struct Writer {
    client: Client,
    filters: u64,
    commands: u64,
}

impl Writer {
    /// Gives the latency in milliseconds.
    fn write(&mut self) -> Result<f64> {
        let first = self.commands * ITEMS_PER_COMMAND;
        let head = ["BF.MADD".into(), format!("filter:{}", self.commands % self.filters)];
        let items = (first..first + ITEMS_PER_COMMAND).map(|item| item.to_string());
        let mut request = Vec::new();
        encode(&mut request, &head.into_iter().chain(items).collect::<Vec<_>>());
        self.commands += 1;
        timed(|| self.client.exchange(&request, 1).map(drop)).map(|(seconds, ())| seconds * 1e3)
    }
}

fn snapshot_and_load(options: &Options, filters: u64) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let server = serve(folder.path())?;
    let capacity = options.megabytes * ITEMS_PER_MB / filters;
    let mut control = server.client()?;
    control.run_all(
        (0..filters).map(|filter| format!("BF.RESERVE filter:{filter} 0.01 {capacity}")),
    )?;
    let mut writer = Writer { client: server.client()?, filters, commands: 0 };
    // Enough to touch every page, so that all of the data is resident beforehand.
    (0..10 * options.megabytes).try_for_each(|_| writer.write().map(drop))?;
    let resident = server.memory("VmRSS")?;

    for _ in 0..options.rounds {
        let (saved, mut latencies) = (AtomicBool::new(false), Vec::new());
        let seconds = std::thread::scope(|scope| {
            let saving =
                scope.spawn(|| (timed(|| control.run("SAVE")), saved.store(true, Relaxed)).0);
            while !saved.load(Relaxed) {
                latencies.push(writer.write()?);
            }
            saving.join().ok().context("the saving thread failed")?.map(|(seconds, _)| seconds)
        })?;
        let rate = (latencies.len() as u64 * ITEMS_PER_COMMAND) as f64 / seconds / 1e6;
        let [p99, slowest] = [0.99, 1.0].map(|rank| percentile(&mut latencies, rank));
        let extra = 100.0 * (server.memory("VmHWM")? / resident - 1.0);
        println!(
            "Snapshot\t{filters} filters, {:.0} MB\t{seconds:.2} s\t{rate:.2} M items/s\tp99 {p99:.2} ms\tslowest {slowest:.1} ms\t+{extra:.1}% memory",
            resident / 1e6
        );
    }
    control.run("SAVE")?;
    let expected = control.run("BF.CARD filter:0")?;
    drop(server);
    load(options, folder.path(), &expected)
}

/// Both sides read from the page cache.
fn load(options: &Options, folder: &Path, expected: &str) -> Result<()> {
    let mut paths = folder.read_dir()?.flatten().map(|entry| entry.path());
    let snapshot =
        paths.find(|path| path.to_string_lossy().contains("snapshot-")).context("no snapshot")?;
    let (mut loads, mut reads) = (Vec::new(), Vec::new());
    for _ in 0..options.rounds {
        let (seconds, server) = timed(|| serve(folder))?;
        ensure!(server.client()?.run("BF.CARD filter:0")? == expected, "the filter has changed");
        loads.push(seconds);
        drop(server);
        let mut bytes = Vec::new();
        reads.push(timed(|| Ok(std::fs::File::open(&snapshot)?.read_to_end(&mut bytes)?))?.0);
    }
    let (load, read) = (median(loads), median(reads));
    println!("Load\t{load:.2} s\treading alone {read:.2} s\t{:.2}x", load / read);
    Ok(())
}

/// Prints each figure for `count` and for ten times as many, and their ratio.
fn tenfold<const N: usize>(
    options: &Options,
    what: &str,
    count: usize,
    figures: [&str; N],
    measure: fn(usize) -> Result<[f64; N]>,
) -> Result<()> {
    let round = |_| Ok([measure(count)?, measure(10 * count)?]);
    let rounds = (0..options.rounds).map(round).collect::<Result<Vec<_>>>()?;
    for (index, figure) in figures.iter().enumerate() {
        let [few, many] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side][index])));
        println!("{what}\t{figure}\t{few:.3}\t{many:.3}\t{:.1}x", many / few);
    }
    Ok(())
}

fn many_keys(keys: usize) -> Result<[f64; 4]> {
    let folder = tempfile::tempdir()?;
    let server = serve(folder.path())?;
    let mut client = server.client()?;
    let (create, ()) = client.cpu_during(|client| {
        client.run_all((0..keys).map(|key| format!("BF.ADD key:{key} item")))
    })?;
    let resident = server.memory("VmRSS")? / 1e6;
    let (save, _) = client.cpu_during(|client| client.run("SAVE"))?;
    drop(server);
    let (load, server) = timed(|| serve(folder.path()))?;
    ensure!(server.client()?.run("DBSIZE")? == format!(":{keys}\r\n"), "keys are missing");
    Ok([create, save, load, resident])
}

/// Each connects, and then each writes ten times in turn.
fn many_connections(count: usize) -> Result<[f64; 2]> {
    let folder = tempfile::tempdir()?;
    let server = serve(folder.path())?;
    let (seconds, _clients) = server.client()?.cpu_during(|_| {
        let mut clients = (0..count)
            .map(|_| server.client())
            .collect::<Result<Vec<_>>>()
            .context("raise ulimit -n")?;
        for turn in 0..10 * count {
            clients[turn % count].run(&format!("PFADD visitors {turn}"))?;
        }
        Ok(clients)
    })?;
    Ok([seconds, server.memory("VmRSS")? / 1e6])
}
